"""The one sender of notices, through Apprise. URLs hold secrets, so no message ever shows one."""

import os
from dataclasses import dataclass
from typing import Literal

from forge.errors import BadInput
from forge.home import home, settings

__all__ = ["Delivery", "send"]


@dataclass(frozen=True)
class Delivery:
    """What became of a notice. It is `failed` unless every configured URL took it."""

    status: Literal["unconfigured", "delivered", "failed"]
    detail: str = ""


def send(title: str, body: str, *, warning: bool = False) -> Delivery:
    """Send plain text to every configured URL. Only a malformed forge.toml raises (BadInput)."""
    targets = _targets()
    if not targets:
        return Delivery("unconfigured", "set FORGE_NOTIFY_URL, or [notify] urls in forge.toml")
    problems = [
        f"{source} {problem}"
        for urls, source in targets.items()
        if (problem := _deliver(urls, title, body, warning))
    ]
    return Delivery("failed", "; ".join(problems)) if problems else Delivery("delivered")


def configured() -> bool:
    return bool(_targets())


def _targets() -> dict[str, str]:
    """Each configured value, with a name for it that is safe to show."""
    table = settings("notify")
    if table.keys() - {"urls"}:
        raise BadInput(f"{home() / 'forge.toml'}: the only key of [notify] is urls.")
    listed = table.get("urls", [])
    listed = [listed] if isinstance(listed, str) else listed
    if not isinstance(listed, list) or not all(isinstance(url, str) for url in listed):
        raise BadInput(f"{home() / 'forge.toml'}: [notify] urls must be a list of strings.")
    targets = {url.strip(): f"URL {n} in forge.toml" for n, url in enumerate(listed, 1)}
    targets[os.environ.get("FORGE_NOTIFY_URL", "").strip()] = "FORGE_NOTIFY_URL"
    return {urls: source for urls, source in targets.items() if urls}


def _deliver(urls: str, title: str, body: str, warning: bool) -> str | None:
    from apprise import Apprise, NotifyFormat, NotifyType

    kind = NotifyType.WARNING if warning else NotifyType.INFO
    try:
        services = Apprise()
        understood = services.add(urls)
        # Declared as text, the body is escaped for the services that render HTML.
        sent = services.notify(body, title, notify_type=kind, body_format=NotifyFormat.TEXT)
    except Exception as error:  # Its text may quote the URL, so only its type is passed on.
        return f"raised {type(error).__name__}"
    if not understood:
        return "is not a URL that Apprise knows"
    return None if sent else "did not take the message"
