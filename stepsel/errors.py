"""The errors that stepsel raises on purpose. Each message names the cause and the remedy."""


class StepselError(ValueError):
    """Base of every error that is no fault of the program."""

    exit_code = 1


class DataError(StepselError):
    """The data cannot be used as it stands."""


class LostWorker(StepselError):
    """Something outside the program ended a process that was doing part of the work."""


class Unreachable(StepselError):
    """A cluster cannot take the work."""


class UsageError(StepselError):
    """An option is wrong, or has no effect."""

    exit_code = 2
