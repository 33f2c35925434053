"""Leave a rating with no text, as any reader may."""

import sys
from urllib.request import Request, urlopen

JSON = {"Content-Type": "application/json"}
urlopen(Request(f"{sys.argv[1]}/books/7/reviews", b'{"rating": 5}', JSON), timeout=10).close()
