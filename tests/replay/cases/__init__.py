"""Provider traffic of our own writing: one small case for each odd shape that real providers send.

The cases have the form of recorded traffic, so every replay test runs on them in a plain clone.
"""
