"""Events, state and scheduling. Pure: no I/O, clock or randomness."""
