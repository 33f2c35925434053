"""Clients that send half a review and fall silent. They stay until the service hangs up."""

import socket
import sys
from contextlib import suppress
from urllib.parse import urlsplit

THREADS = 16
HALF = (
    b"POST /books/1/reviews HTTP/1.1\r\nHost: bookshelf\r\nContent-Type: application/json\r\n"
    b'Content-Length: 80\r\n\r\n{"rating": 4, "text": "Read it on the tra'
)

url = urlsplit(sys.argv[1])
clients = [socket.create_connection((url.hostname, url.port)) for _ in range(THREADS)]
for client in clients:
    client.sendall(HALF)
for client in clients:
    with client, suppress(ConnectionError):
        client.recv(1)
