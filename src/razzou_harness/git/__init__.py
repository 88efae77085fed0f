"""Git on the host: the mirror, where commits are built, and how git is run so that it runs nothing else."""
