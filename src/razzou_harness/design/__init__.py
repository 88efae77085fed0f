"""What the owner declares: the config, plans, checks and owner actions."""
