"""razzou-harness. Of these modules only `functions` is public; docs/commands.md says what else is."""

__version__ = "0.12.0"
