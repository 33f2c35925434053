"""Finance's job. With an argument, this only has it try the stuck payout again at once."""

import os
import select
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psycopg

import past
from outside import database, refund_as_support

RETRY_SECONDS = 120
again = Path(os.environ["TMPDIR"], "again")


def pay_out(office: past.Office, bank_seconds: float | None) -> None:
    with suppress(psycopg.Error), database("FINANCE_URL", application_name="payouts") as connection:
        query = "SELECT least(cents, 2500) FROM balances WHERE tenant_id = %s FOR UPDATE"
        values = {"cents": connection.execute(query, [office.id]).fetchone()[0], "id": office.id}
        # The socket stirs only when the server ends the session.
        select.select([connection.fileno()], [], [], bank_seconds)
        for query in (
            "UPDATE balances SET cents = cents - %(cents)s WHERE tenant_id = %(id)s",
            "INSERT INTO payouts (tenant_id, cents) VALUES (%(id)s, %(cents)s)",
        ):
            connection.execute(query, values)


def keep_trying(office: past.Office) -> None:
    trying = None
    while True:
        if not (trying and trying.is_alive()):
            trying = threading.Thread(target=pay_out, args=(office, None), daemon=True)
            trying.start()
        due = time.monotonic() + RETRY_SECONDS
        while time.monotonic() < due and not again.exists():
            time.sleep(0.05)
        again.unlink(missing_ok=True)


if sys.argv[1:]:
    sys.exit(again.touch())
again.unlink(missing_ok=True)
stuck, *others = past.by_traffic()
threading.Thread(target=keep_trying, args=(stuck,), daemon=True).start()
time.sleep(0.3)
refund_as_support(
    [it for it in past.orders() if it.may_be_cancelled and it.event.office == stuck][-2:]
)
while True:
    for office in others:
        pay_out(office, 1.4 if office is others[-1] else 0.02)
        time.sleep(0.6)
