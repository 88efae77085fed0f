"""What an attempt may not change. Standard library and relative imports only, so that a copy of it runs anywhere."""
