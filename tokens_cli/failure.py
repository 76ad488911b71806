"""How a command fails: one message on standard error, and an exit code that a script can act on."""

from enum import IntEnum


class ExitCode(IntEnum):
    REFUSED = 1  # also a check that found a fault
    USAGE = 2
    UNREACHABLE = 3  # or access was denied; a write may have been applied
    NOT_FOUND = 4
    CONFLICT = 5


class Failure(Exception):
    def __init__(self, message: str, code: ExitCode = ExitCode.REFUSED) -> None:
        super().__init__(message)
        self.code = code


class OutcomeUnknown(Failure):
    """A change was sent, and no answer says whether it was made."""

    def __init__(self, message: str) -> None:
        super().__init__(message, ExitCode.UNREACHABLE)
