"""A broken promise."""


class Violation(AssertionError):
    pass


def require(true, promise, *evidence):
    if not true:
        raise Violation("\n  ".join((promise, *map(repr, evidence))))
