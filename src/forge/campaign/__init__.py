"""Many drills: certification, and campaigns that compare responders."""

__all__: list[str] = []
