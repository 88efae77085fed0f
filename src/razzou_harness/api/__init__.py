"""How a client reaches a project: its folders, the control API, and the read-only side of its log."""
