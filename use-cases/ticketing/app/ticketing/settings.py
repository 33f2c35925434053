"""Everything that differs between environments. Production sets these with `ops set`."""

import os


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, default)


def number(name: str, default: float) -> float:
    return float(os.environ.get(name, default))


DATABASE_URL = text("DATABASE_URL", "postgresql:///ticketing")
DB_POOL_SIZE = int(number("DB_POOL_SIZE", 8))
DB_POOL_WAIT_SECONDS = number("DB_POOL_WAIT_SECONDS", 1.5)

REDIS_URL = text("REDIS_URL", "redis://localhost")

INVENTORY_URL = text("INVENTORY_URL", "http://localhost:8100")
INVENTORY_TIMEOUT_SECONDS = number("INVENTORY_TIMEOUT_SECONDS", 2.5)

PAYMENTS_URL = text("PAYMENTS_URL", "http://localhost:8200")
PAYMENTS_TIMEOUT_SECONDS = number("PAYMENTS_TIMEOUT_SECONDS", 2)
PAYMENTS_WEBHOOK_SECRET = text("PAYMENTS_WEBHOOK_SECRET", "development")

FEES_TIMEOUT_SECONDS = number("FEES_TIMEOUT_SECONDS", 0.5)
FEES_CACHE_SECONDS = number("FEES_CACHE_SECONDS", 3600)

MAILER_URL = text("MAILER_URL", "http://localhost:8300")
MAILER_TIMEOUT_SECONDS = number("MAILER_TIMEOUT_SECONDS", 5)

THREADS = int(number("THREADS", 12))
RETRY_JOB_AFTER_SECONDS = number("RETRY_JOB_AFTER_SECONDS", 3)
RECOVER_ORDER_AFTER_SECONDS = number("RECOVER_ORDER_AFTER_SECONDS", 3)

MOST_SEATS_IN_AN_ORDER = 8
LOG_LEVEL = text("LOG_LEVEL", "INFO")
