"""What each kind of job does. A job may be delivered more than once, and is done once."""

from typing import Any

from psycopg import Connection

from ticketing import db, mailer, payments, tickets, wording
from ticketing.db import Row


def run(job_id: int, kind: str, payload: dict[str, Any]) -> str:
    with db.transaction() as connection:
        query = "INSERT INTO jobs_done (job_id) VALUES (%s) ON CONFLICT DO NOTHING"
        if not connection.execute(query, (job_id,)).rowcount:
            return "repeat"
        KINDS[kind](connection, f"job-{job_id}", **payload)
    return "done"


def mail_tickets(connection: Connection[Row], key: str, order_id: int) -> None:
    order = _order(connection, order_id)
    subject, text = wording.tickets_mail(order, tickets.of_order(connection, order))
    mailer.send(order["sender"], order["email"], subject, text, f"tickets-{order_id}", key)
    connection.execute("UPDATE orders SET mailed_at = now() WHERE id = %s", (order_id,))


def mail_announcement(
    connection: Connection[Row], key: str, announcement_id: int, order_id: int
) -> None:
    order, query = _order(connection, order_id), "SELECT text FROM announcements WHERE id = %s"
    announcement = connection.execute(query, (announcement_id,)).fetchone()
    subject, text = wording.announcement_mail(order, announcement["text"])
    reference = f"announcement-{announcement_id}-{order_id}"
    mailer.send(order["sender"], order["email"], subject, text, reference, key)


def refund(connection: Connection[Row], key: str, order_id: int) -> None:
    """The provider's webhook then ends the order."""
    payments.refund(_order(connection, order_id)["charge_id"])


def _order(connection: Connection[Row], order_id: int) -> Row:
    order = connection.execute(
        "SELECT o.*, e.title, t.name AS tenant, t.sender, t.currency FROM orders o"
        " JOIN events e ON e.id = o.event_id JOIN tenants t ON t.id = o.tenant_id WHERE o.id = %s",
        (order_id,),
    ).fetchone()
    if not order:
        raise LookupError(f"no order {order_id}")
    return order


KINDS = {"tickets": mail_tickets, "announcement": mail_announcement, "refund": refund}
