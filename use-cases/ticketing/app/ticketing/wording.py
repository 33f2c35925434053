"""What the mails say."""

from collections.abc import Sequence

from ticketing.db import Row

SYMBOLS = {"EUR": "€", "GBP": "£", "USD": "$"}


def money(cents: int, currency: str) -> str:
    return f"{SYMBOLS.get(currency, currency + ' ')}{cents // 100}.{cents % 100:02}"


def tickets_mail(order: Row, tickets: Sequence[Row]) -> tuple[str, str]:
    """The subject and the text."""
    lines = [
        f"Thank you for your order with {order['tenant']}.",
        "",
        *(f"Seat {ticket['seat']}: {ticket['code']}" for ticket in tickets),
        "",
        f"You paid {money(order['amount_cents'], order['currency'])}.",
        "Show each code at the gate. It lets one person in, once.",
    ]
    return f"Your tickets for {order['title']}", "\n".join(lines)


def announcement_mail(order: Row, text: str) -> tuple[str, str]:
    return f"About {order['title']}", f"{text}\n\n{order['tenant']}"
