"""Ends the checkouts that were cut short, by asking the provider whether the card was charged."""

from ticketing import db, log, orders, payments, settings

BATCH = 100


def run() -> None:
    for order in db.rows(
        "SELECT * FROM orders WHERE status = 'pending'"
        " AND created_at < now() - make_interval(secs => %s) ORDER BY id LIMIT %s",
        *(settings.RECOVER_ORDER_AFTER_SECONDS, BATCH),
    ):
        if charge_id := payments.find_charge(order):
            orders.complete(order, charge_id)
        else:
            orders.give_up(order, "failed")
        log.info("order recovered", order_id=order["id"], charged=bool(charge_id))
