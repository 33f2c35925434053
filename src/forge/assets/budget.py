"""How many renders and model calls a batch may make."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from forge.errors import ForgeError
from forge.model import ModelClient

RENDERS, CALLS = "renders", "model calls"


class OverBudget(ForgeError):
    """The cap is reached. That is no fault of a shot's, so none is recorded."""


class Budget:
    """Threads share it. None is no cap."""

    def __init__(self, renders: int | None = None, calls: int | None = None) -> None:
        self.caps, self.spent = {RENDERS: renders, CALLS: calls}, Counter[str]()
        self._lock = threading.Lock()

    def spend(self, what: str, count: int = 1) -> None:
        """Raises unless one more is allowed."""
        with self._lock:
            if (cap := self.caps[what]) is not None and self.spent[what] >= cap:
                raise OverBudget(f"The budget of {cap} {what} is spent.")
            self.spent[what] += count

    @contextmanager
    def frozen(self) -> Iterator[None]:
        caps, self.caps = self.caps, dict.fromkeys(self.caps, 0)
        try:
            yield
        finally:
            self.caps = caps

    def metered(self, model: ModelClient | None) -> ModelClient | None:
        return cast(ModelClient, _Metered(model, self)) if model else None


class _Metered:
    def __init__(self, model: ModelClient, budget: Budget) -> None:
        self._model, self._budget = model, budget

    def __getattr__(self, name: str) -> Any:
        if name in ("ask", "ask_json"):
            self._budget.spend(CALLS)
        return getattr(self._model, name)
