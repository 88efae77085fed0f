"""razzou-harness. The command line and its JSON output are public; these modules are not."""

__version__ = "0.12.0"
