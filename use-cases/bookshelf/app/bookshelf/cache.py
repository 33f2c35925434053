"""A small cache: entries expire, and the least recently used make room."""

import threading
import time
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

from bookshelf import metrics


class Cache:
    def __init__(self, entries: int, seconds: float) -> None:
        self.entries = entries
        self.seconds = seconds
        self._held: OrderedDict[Hashable, tuple[float, Any]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Any:
        with self._lock:
            stored_at, value = self._held.get(key, (0, None))
            if value is None or time.monotonic() - stored_at >= self.seconds:
                metrics.CACHE.labels("miss").inc()
                return None
            self._held.move_to_end(key)
        metrics.CACHE.labels("hit").inc()
        return value

    def put(self, key: Hashable, value: Any) -> None:
        with self._lock:
            self._held[key] = time.monotonic(), value
            self._held.move_to_end(key)
            while len(self._held) > self.entries:
                self._held.popitem(last=False)
                metrics.CACHE.labels("eviction").inc()
