"""Settings. A variable of the same name in the environment overrides each."""

import logging
import os
from typing import TypeVar

T = TypeVar("T", str, int, float)
in_force: dict[str, str] = {}


def setting(name: str, default: T) -> T:
    value = type(default)(os.environ.get(name, default))
    in_force[name] = f"{value} (from the environment)" if name in os.environ else str(value)
    return value


def announce() -> None:
    for name, value in in_force.items():
        logging.getLogger(__name__).info("%s = %s", name, value)


DATA_DIR = setting("DATA_DIR", ".")
POOL_SIZE = setting("POOL_SIZE", 8)
POOL_OVERFLOW = setting("POOL_OVERFLOW", 12)
POOL_WAIT_SECONDS = setting("POOL_WAIT_SECONDS", 5.0)
QUERY_SECONDS = setting("QUERY_SECONDS", 1.2)

METADATA_URL = setting("METADATA_URL", "http://127.0.0.1:8100")
METADATA_TIMEOUT_SECONDS = setting("METADATA_TIMEOUT_SECONDS", 3.0)

CACHE_SECONDS = setting("CACHE_SECONDS", 3600.0)
CACHE_ENTRIES = setting("CACHE_ENTRIES", 2000)

OUTBOX_BATCH = setting("OUTBOX_BATCH", 2000)
OUTBOX_PAUSE_SECONDS = setting("OUTBOX_PAUSE_SECONDS", 0.1)

SLOW_REQUEST_SECONDS = setting("SLOW_REQUEST_SECONDS", 0.2)
