"""The embedded sandboxes' only way out: a detached process that enforces each one's policy and holds the keys."""
