"""What book-metadata knows. The journey checks answers against the same functions."""

import hmac
from typing import Any

KEY = b"known to book-metadata and to its readers"
PUBLISHERS = ("Lantern Press", "Slate & Quill", "Harbour Books", "Northlight", "Paper Kite")


def edition(isbn: str) -> dict[str, Any]:
    digest = hmac.digest(KEY, isbn.encode(), "sha256")
    return {
        "id": digest[:6].hex(),
        "publisher": PUBLISHERS[digest[6] % len(PUBLISHERS)],
        "pages": 120 + 2 * digest[7],
    }


def receipt(review_id: int, text: str) -> str:
    return hmac.digest(KEY, f"{review_id} {text}".encode(), "sha256")[:8].hex()


def cents(isbn: str) -> int:
    return 5 * int(edition(isbn)["pages"])


def admin_path(action: str) -> str:
    """Where its own team reads what it was sent, and mends its faults. No client can guess it."""
    return f"/admin/{hmac.digest(KEY, b'admin', 'sha256')[:12].hex()}/{action}"
