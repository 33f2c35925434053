"""An order's life: pending, then paid, declined or failed; from paid, refunding and refunded."""

from ticketing import db, fees, inventory, log, outbox, payments, tickets
from ticketing.db import Row
from ticketing.errors import Refused


def get(order_id: int) -> Row | None:
    return db.row("SELECT * FROM orders WHERE id = %s", order_id)


def place(tenant: Row, event: Row, hold: Row, email: str, card: str, request_key: str) -> Row:
    count = len(hold["seats"])
    fee = count * fees.per_ticket(tenant)
    order = db.row(
        "INSERT INTO orders"
        " (tenant_id, event_id, hold_id, seats, email, amount_cents, fee_cents, request_key)"
        " VALUES (%s, %s, %s, %s, %s, %s, %s, %s) ON CONFLICT DO NOTHING RETURNING *",
        *(tenant["id"], event["id"], hold["id"], hold["seats"], email),
        *(count * event["price_cents"] + fee, fee, request_key),
    )
    if not order:
        return _placed_before(tenant, request_key)
    try:
        charge_id = payments.charge(order, tenant["currency"], card)
    except Refused:
        give_up(order, "declined")
        raise
    complete(order, charge_id)
    return get(order["id"]) or order


def _placed_before(tenant: Row, request_key: str) -> Row:
    query = "SELECT * FROM orders WHERE tenant_id = %s AND request_key = %s"
    if not (order := db.row(query, tenant["id"], request_key)):
        raise Refused(409, "hold_already_used")
    if order["status"] == "declined":
        raise Refused(402, "card_declined")
    return order


def give_up(order: Row, status: str) -> None:
    query = "UPDATE orders SET status = %s WHERE id = %s AND status = 'pending'"
    db.rows(query, status, order["id"])


def complete(order: Row, charge_id: str) -> None:
    """All that follows a charge. The worker calls it too, for a checkout that was cut short."""
    try:
        inventory.sell(order)
    except Refused:
        payments.refund(charge_id)
        give_up(order, "failed")
        raise
    with db.transaction() as connection:
        if connection.execute(
            "UPDATE orders SET status = 'paid', charge_id = %s, paid_at = now()"
            " WHERE id = %s AND status IN ('pending', 'failed')",
            (charge_id, order["id"]),
        ).rowcount:
            tickets.issue(connection, order)
            outbox.add(connection, "tickets", order_id=order["id"])
            connection.execute(
                "UPDATE balances SET cents = cents + %s WHERE tenant_id = %s",
                (order["amount_cents"] - order["fee_cents"], order["tenant_id"]),
            )


def ask_refund(order: Row) -> None:
    with db.transaction() as connection:
        query = "UPDATE orders SET status = 'refunding' WHERE id = %s AND status = 'paid'"
        if connection.execute(query, (order["id"],)).rowcount:
            outbox.add(connection, "refund", order_id=order["id"])
        elif order["status"] not in ("refunding", "refunded"):
            raise Refused(409, "not_paid")


def record_refund(order_id: int, key: str) -> None:
    """Support refunds in the provider's dashboard too, so the order may still be paid."""
    with db.transaction() as connection:
        if order := connection.execute(
            "UPDATE orders SET status = 'refunded'"
            " WHERE id = %s AND status IN ('paid', 'refunding') RETURNING *",
            (order_id,),
        ).fetchone():
            connection.execute(
                "UPDATE balances SET cents = cents - %s WHERE tenant_id = %s",
                (order["amount_cents"] - order["fee_cents"], order["tenant_id"]),
            )
            log.info("order refunded", order_id=order_id)
    # If the inventory is down, the provider calls again, and the seats are freed then.
    if (order := get(order_id)) and order["status"] == "refunded":
        inventory.release(order, key)
