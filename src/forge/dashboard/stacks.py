"""Every use case that this home knows, and what its stacks are doing."""

import time
from typing import Any

from forge import home
from forge.dashboard.archive import NotFound
from forge.dashboard.charts import live_charts
from forge.drill import overview
from forge.drill.closing import SLOT
from forge.drill.state import StackState
from forge.errors import ForgeError
from forge.stack.layout import Layout
from forge.stack.supervisor import client
from forge.usecase import keys
from forge.usecase.loading import load_use_case
from forge.usecase.locate import BUNDLED, Location


def locations() -> dict[str, Location]:
    """The bundled ones, those in the home's top folders, and those that were used under it."""
    files = [*BUNDLED.glob("*/stack.toml"), *home.home().glob("*/stack.toml")]
    files += (folder / "stack.toml" for folder in keys.known().values())
    found = {Location(file.parent.resolve()) for file in files if file.is_file()}
    return {it.key: it for it in sorted(found, key=lambda it: (it.name, it.key))}


def location(key: str) -> Location:
    if not (found := locations().get(key)):
        raise NotFound(f"There is no use case {key} under this home.")
    return found


def menu(location: Location) -> dict[str, Any]:
    """One use case that is broken must not hide the others."""
    try:
        use_case = load_use_case(location)
    except ForgeError as error:
        return {"scenarios": [], "default": None, "problem": str(error)}
    default = use_case.default_scenario
    return {"scenarios": list(use_case.scenarios), "default": default and default.id, "problem": ""}


def live(location: Location) -> list[dict[str, Any]]:
    """Its own stack, then those of a campaign or certification that are up."""
    further = [it for it in _layouts() if it.folder.name.startswith(f"{location.key}{SLOT}")]
    own, *others = (_look(location, layout) for layout in (Layout.of(location), *further))
    return [own, *(it for it in others if it["state"] != "down")]


def _layouts() -> list[Layout]:
    return [Layout(folder) for folder in sorted((home.state() / "stacks").glob("*"))]


def _look(location: Location, layout: Layout) -> dict[str, Any]:
    worker = layout.folder.name.removeprefix(location.key).removeprefix(SLOT)
    found: dict[str, Any] = {"worker": worker, "charts": [], "problem": ""}
    try:
        found |= overview.look(location, layout, StackState.read(layout).in_a_command)
        if found["state"] != "down" and (supervisor := client.reach(layout)):
            found["charts"] = live_charts(*supervisor.recent_load(), time.time())
    except ForgeError as error:
        found |= {"state": "unknown", "problem": str(error)}
    return found
