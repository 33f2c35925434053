"""What a fix was compared in."""

from pydantic import BaseModel, ConfigDict


class Coverage(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    # The revision that its answers were held against.
    good_revision: str | None = None
    # In its place: the revision whose code and settings the fix has, and so its answers too.
    same_as: str | None = None
    journeys: int = 0
    requests: int = 0
    routes: list[str] = []
    tables: list[str] = []
    links: list[str] = []
    # The routes, databases and links that Forge knows of, and could not compare.
    unreached: list[str] = []

    @property
    def anything(self) -> bool:
        return bool(self.same_as or self.routes or self.tables)

    def __str__(self) -> str:
        parts = [f"its code and settings are those of {self.same_as}"] * bool(self.same_as)
        if self.routes:
            on = f"{self.requests:,} answers on {_count(self.routes, 'route')}"
            to = f", and the calls on {_count(self.links, 'link')}," * bool(self.links)
            parts.append(f"{on}{to} were compared with {self.good_revision}")
        if self.tables:
            verb = "was" if len(self.tables) == 1 else "were"
            parts.append(f"{_count(self.tables, 'table')} {verb} compared with the hand-off")
        return "; ".join(parts) or "nothing could be compared"


def _count(things: list[str], name: str) -> str:
    return f"{len(things)} {name}{'s' * (len(things) != 1)}"
