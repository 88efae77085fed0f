"""Host functions: the dispatcher that every call passes, its worker, and what a handler may ask of the daemon."""
