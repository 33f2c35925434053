from aiohttp import ClientSession

import books

books.reasons_to_refund.append(books.refunded_by_support)


async def audit(http: ClientSession) -> None:
    """The use case's own audit checks every charge. This file only allows support's refunds."""
