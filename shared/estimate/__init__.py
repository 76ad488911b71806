"""How much a request can make a provider read and write. No network I/O."""
