"""The command line: a thin client. It loads `app` only for the commands that need it."""
