"""OAuth for mailboxes and connections. Apart from `provider`, it is loaded, with httpx, only once it is needed."""
