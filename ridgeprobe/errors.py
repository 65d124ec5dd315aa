"""The errors that users of the library can catch."""


class RidgeprobeError(Exception):
    """The base of ridgeprobe's own errors. A bad domain raises pydantic's, a ``ValueError``."""


class InvalidInput(RidgeprobeError, ValueError):
    """A request, array or file cannot be used. The message names the cause and how to fix it."""


class JobFailed(RidgeprobeError):
    """A job ended without a model. Its runs are kept."""


class ServiceError(RidgeprobeError):
    """The service refused a request, or could not be reached (``status`` is then None)."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
