"""A box office's figures."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

from ticketing import db
from ticketing.db import Row

COLUMNS = ("id", "event_id", "email", "seats", "amount_cents", "fee_cents", "status", "charge_id")
PAGE = 500


def summary(tenant: Row) -> Row | None:
    return db.row(
        "SELECT cents AS balance_cents,"
        " (SELECT coalesce(sum(p.cents), 0)::bigint FROM payouts p"
        "  WHERE p.tenant_id = b.tenant_id) AS paid_out_cents"
        " FROM balances b WHERE tenant_id = %s",
        tenant["id"],
    )


def closed_year(tenant: Row, year: int) -> list[Row]:
    """Sales by month. A year's orders move to the archive schema once its books are closed."""
    with db.transaction() as connection:
        connection.execute("SET search_path TO archive, public")
        months = connection.execute(
            "SELECT extract(month FROM created_at)::int AS month, count(*) AS orders,"
            " sum(amount_cents - fee_cents) AS cents FROM orders"
            " WHERE tenant_id = %s AND status = 'paid' AND extract(year FROM created_at) = %s"
            " GROUP BY 1 ORDER BY 1",
            (tenant["id"], year),
        ).fetchall()
        if not months:
            return []
        connection.execute("RESET search_path")
    total = sum(it["cents"] for it in months)
    return [{**it, "share": round(it["cents"] / total, 3)} for it in months]


def orders_csv(tenant: Row) -> Iterator[str]:
    """A page at a time. The connection is taken first, so that a busy pool is still a 503."""
    connection = db.pool.getconn()
    query = f"SELECT {', '.join(COLUMNS)} FROM orders WHERE tenant_id = %s AND id > %s ORDER BY id"

    def pages() -> Iterator[str]:
        try:
            yield as_csv([COLUMNS])
            last = 0
            while page := connection.execute(
                f"{query} LIMIT {PAGE}", (tenant["id"], last)
            ).fetchall():
                yield as_csv({**it, "seats": " ".join(it["seats"])}.values() for it in page)
                last = page[-1]["id"]
        finally:
            db.pool.putconn(connection)

    return pages()


def as_csv(rows: Iterable[Iterable[Any]]) -> str:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()
