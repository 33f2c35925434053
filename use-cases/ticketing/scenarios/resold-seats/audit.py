from aiohttp import ClientSession

import books
import past


def bought_a_taken_seat(order: books.Order, orders: books.Orders) -> bool:
    refunded_before = {it.id for it in past.orders() if it.refunded}
    return any(
        it.event_id == order.event_id and set(it.seats) & set(order.seats)
        for it in orders.values()
        if past.orders()[0].id <= it.id < order.id and it.id not in refunded_before
        if it.status in ("paid", "refunded")
    )


books.reasons_to_refund.append(bought_a_taken_seat)


async def audit(http: ClientSession) -> None:
    """The use case's own audit checks every seat. This file only allows the refunds."""
