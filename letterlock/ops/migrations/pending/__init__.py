"""Steps that are yet to be folded into the unreleased migration."""
