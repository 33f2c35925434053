"""The two ways in which a request or a job fails on purpose."""


class Refused(Exception):
    """The caller asked for something that cannot be. Asking again will not help."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status
        self.reason = reason


class Unavailable(Exception):
    """Something that we depend on did not do its part. Asking again may help."""
