"""Each role's prompt, task and report."""
