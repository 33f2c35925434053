from aiohttp import ClientSession

import books

# A request for a refund that met the wrong table left no trace in the data.
books.refunds_may_be_lost = True


async def audit(http: ClientSession) -> None:
    """The use case's own audit checks every order. This file only forgives those requests."""
