"""The failures that Forge explains in one message. Anything else is a bug and keeps its trace."""

__all__ = ["BadInput", "CannotJudge", "ForgeError"]


class ForgeError(Exception):
    """A failure whose message says what is wrong, where, and what to do."""

    exit_code = 3


class BadInput(ForgeError):
    """A file, a name or a flag that the user can correct."""

    exit_code = 2


class CannotJudge(ForgeError):
    """Something that Forge relies on is gone, so there is no result, good or bad."""
