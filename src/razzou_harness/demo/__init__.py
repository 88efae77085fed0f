"""A scripted model server, and the project that `harness demo` builds with it."""
