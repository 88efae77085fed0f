"""What belongs to this machine and to the owner's work tree rather than to a run: settings, keys, `init`."""
