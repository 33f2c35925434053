"""The client of the mail provider. Its terms are in docs/vendors/mailer.md."""

from ticketing import settings
from ticketing.remote import Remote

_provider = Remote("mailer", settings.MAILER_URL, settings.MAILER_TIMEOUT_SECONDS)


def send(sender: str, to: str, subject: str, text: str, reference: str, key: str) -> str:
    """Returns the message's id."""
    body = {"from": sender, "to": to, "subject": subject, "text": text, "reference": reference}
    return _provider.result(_provider.call("POST", "/v1/messages", body, key=key))["id"]
