"""How many drafts are worked on at once: one fewer whenever the machine proves too busy."""

from collections.abc import Hashable

# After so many in a row that it could judge, one more is tried.
CALM = 10


class Pace:
    def __init__(self, jobs: int) -> None:
        self.most = self._jobs = jobs
        self._calm = 0
        # Each with the most that were allowed when it began.
        self.under_way = dict[Hashable, int]()

    @property
    def has_room(self) -> bool:
        return len(self.under_way) < self.most

    def begin(self, work: Hashable) -> None:
        self.under_way[work] = self.most

    def end(self, work: Hashable, too_busy: bool) -> bool:
        """Whether to try it again, with fewer beside it."""
        allowed = self.under_way.pop(work)
        self._calm = 0 if too_busy else self._calm + 1
        if too_busy:
            # Those that were crowded together slow it down once.
            self.most = max(1, min(self.most, allowed - 1))
        elif self._calm % CALM == 0:
            self.most = min(self._jobs, self.most + 1)
        return too_busy and allowed > 1
