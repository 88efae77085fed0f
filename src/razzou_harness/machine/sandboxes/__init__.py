"""Sandboxes as commands see them: load, caps, what would allow a refused request, and a command's own."""
