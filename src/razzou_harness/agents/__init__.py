"""The agent contract, and one file per CLI."""
