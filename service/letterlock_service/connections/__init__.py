"""What operators do with connections and their credentials."""
