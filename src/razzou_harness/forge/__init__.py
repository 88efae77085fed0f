"""Where the owner's branches live."""
