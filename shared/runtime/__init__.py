"""Runs an ASGI app on its host: buffered or streamed on Lambda, or in a process of many requests."""
