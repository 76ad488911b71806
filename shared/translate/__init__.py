"""Translates requests, answers and streams from one format to another. No I/O.

Each `x_to_y` folder serves a caller of format x on a route of format y. Its `translation.py` builds the
request, and its answer and stream code translates in the opposite direction. `registry.py` lists them.
"""
