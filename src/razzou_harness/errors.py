"""Errors that the owner reads. Each carries the exit status of the command that met it."""


class HarnessError(Exception):
    """Something failed. The message says what, and how to fix it."""

    exit_status = 1


class InvalidInput(HarnessError):
    """The command, the config or the design is wrong."""

    exit_status = 2


class OwnerNeeded(HarnessError):
    """The work waits for the owner: a pause, escalation, hold, gate, question, proposal, design or merge."""

    exit_status = 3
