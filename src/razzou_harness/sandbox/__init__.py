"""Sandboxes: the Driver protocol, its implementations, and the program that runs inside."""
