"""Why the store refuses. Only ``Unavailable`` and ``TooMany`` are worth retrying."""

from ridgeprobe.errors import RidgeprobeError


class NotFound(RidgeprobeError):
    """There is no such thing, or it is another owner's."""


class Conflict(RidgeprobeError):
    """The thing's state rules the request out."""


class TooMany(RidgeprobeError):
    """The owner is at a limit that time will lift."""


class Unavailable(RidgeprobeError):
    """The database is away, busy or full.

    The message can name hosts and files. ``cause`` names neither, so anyone may be told it.
    """

    def __init__(self, message: str, cause: str | None = None) -> None:
        super().__init__(message)
        self.cause = cause or message
