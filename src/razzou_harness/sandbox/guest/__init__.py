"""The program that runs inside a sandbox. Standard library alone, on Python 3.9 or newer."""
