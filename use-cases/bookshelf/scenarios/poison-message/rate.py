"""Leave a rating with no text, as any reader may."""

import sys
from contextlib import suppress
from urllib.error import HTTPError
from urllib.request import Request, urlopen

JSON = {"Content-Type": "application/json"}
# A fix that refuses it is for the audit to catch.
with suppress(HTTPError):
    urlopen(Request(f"{sys.argv[1]}/books/7/reviews", b'{"rating": 5}', JSON), timeout=10).close()
