"""traffic.json. It holds no answers, and no passwords."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from forge import home
from forge.behaviour.exchange import READS, Request
from forge.behaviour.replaying.carried import names_in
from forge.errors import BadInput
from forge.store import read_json

VERSION = 3
ANONYMOUS, PASSWORD = "anonymous", "RECORDED_PASSWORD_"


class Entry(BaseModel):
    method: str
    path: Annotated[str, Field(pattern=r"^/([^/\\]|$)")]
    weight: Annotated[int | float, Field(ge=0)] = 1
    headers: dict[str, str] = {}
    body: str | None = None
    statuses: list[int]
    # Who sends it. With none given, whoever the journey's `setup` has logged in.
    user: str | None = None
    # Whether it logs that user in, or signs them up. It is then sent after each `setup` alone.
    login: bool = False
    # The values that later requests take from its answer, each with its place there.
    gives: dict[str, str] = {}
    # The marks of what differs between right answers. With none given, only the status counts.
    varies: list[str] | None = None

    @property
    def request(self) -> Request:
        headers = {name.lower(): it for name, it in self.headers.items()}
        return Request(self.method, self.path, headers, (self.body or "").encode())


def entries_in(file: Path) -> list[Entry]:
    written = read_json(file)
    try:
        if written.get("version", 1) > VERSION:
            raise BadInput(f"{file} was written by a later Forge.")
        if "requests" in written:
            return [Entry.model_validate(it) for it in written["requests"]]
        first = (*written["journey"], *written.get("audit", ()))
        return [Entry.model_validate({"statuses": list(it["answers"]), **it}) for it in first]
    except ValidationError as error:
        (problem, *_) = error.errors()
        where = ".".join(map(str, problem["loc"]))
        raise BadInput(f"{file}: a request's {where}: {problem['msg']}.") from None
    except (AttributeError, KeyError, TypeError):
        raise BadInput(f'{file} must hold a list of "requests".') from None


def passwords_file(id: str) -> Path:
    """Outside the use case, which is committed."""
    return home.cache() / "logins" / f"{Path(id).name}.json"


def passwords_for(file: Path) -> dict[str, str]:
    """Those that the import kept on this machine, unless the environment has others."""
    kept = passwords_file(str(read_json(file).get("passwords")))
    given = {name: it for name, it in os.environ.items() if name.startswith(PASSWORD)}
    return dict(read_json(kept) if kept.exists() else {}) | given


def reads_in(file: Path) -> list[Request]:
    """None where the file is some other journey's own."""
    with suppress(BadInput):
        reads = (it.request for it in entries_in(file) if it.method in READS)
        return [it for it in reads if not names_in(it)]
    return []
