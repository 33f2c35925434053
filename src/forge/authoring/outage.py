"""`forge scenario add`: a past fix becomes a scenario, with its parent as the faulty revision."""

import math
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from forge.authoring.past import ServiceHistory
from forge.authoring.writing import new_folder, render
from forge.errors import BadInput
from forge.stack.git.repository import MAX_CHANGE_BYTES, Repository
from forge.usecase.loading import load_use_case, require_alert
from forge.usecase.model import Scenario, UseCase
from forge.usecase.rules import longest_window, waits_for
from forge.usecase.schema import Determinism
from forge.usecase.values import NAME

# Beyond this, a run spends longer waiting for the alert than on everything else.
SLOW_ALERT_SECONDS = 60


@dataclass(frozen=True)
class AddedScenario:
    scenario: Scenario
    fix: str
    parent: str
    commits: int
    notes: list[str]


def add_scenario(
    use_case: UseCase, name: str, revision: str, alert: str, repository: Path | None = None
) -> AddedScenario:
    if not re.fullmatch(NAME, name):
        raise BadInput(f'"{name}" cannot be a scenario\'s id. Use letters, digits and dashes.')
    require_alert(use_case, "--alert", alert)
    folder = use_case.folder / "scenarios" / name
    with tempfile.TemporaryDirectory() as scratch:
        past = ServiceHistory.open(
            (repository or use_case.repository).resolve(), Path(scratch, "git")
        )
        fix, parent = past.fix_and_parent(revision)
        fixed = past.tree(fix, fix)
        faulty, commits = past.replay(parent, fix) if fixed else (None, 0)
        if not (faulty and fixed):
            raise BadInput(f"--fix-commit: {past.folder} did not exist yet at {parent[:12]}.")
        patch = past.copy.diff(faulty, past.copy.restored(fixed, faulty, use_case.protected))
        if not patch or len(patch) > MAX_CHANGE_BYTES:
            what = f"over {MAX_CHANGE_BYTES >> 20} MB" if patch else "nothing"
            kept = ", ".join(use_case.protected) or "none"
            raise BadInput(
                f"--fix-commit: {fix[:12]} changes {what} in {past.folder} that a responder could "
                f"change (protected: {kept}). Name the commit that mended the service."
            )
        notes = [*_warnings(use_case, past.copy, faulty, fixed)]
        message, timing = past.message(fix), _timing(use_case, alert)
        if timing["fire_seconds"] > Determinism().confirm_fire_timeout_seconds + SLOW_ALERT_SECONDS:
            notes.append(
                f"{alert} may take {timing['fire_seconds']} s to fire. For quicker runs, load a "
                "copy of the rule with a shorter window and `for`."
            )
        with new_folder(folder):
            past.copy.move_head(faulty)
            past.copy.git("bundle", "create", "--quiet", folder / "history.bundle", "HEAD")
            (folder / "solution").mkdir()
            (folder / "solution/fix.patch").write_bytes(patch)
            (folder / "root-cause.md").write_text(f"{message}\n", "utf-8", errors="replace")
            title = f"Before the fix: {message.partition(chr(10))[0]}"
            values = {"title": title, "parent": parent, "alert": alert}
            render(folder, "scenario.toml", **values, **timing, services=_scope(use_case, alert))
            scenario = load_use_case(use_case.location).scenario(name)
    return AddedScenario(scenario, fix, parent, commits, notes)


def _timing(use_case: UseCase, alert: str) -> dict[str, int]:
    """An alert stays up until the fault has left its window, and waits out `for` to fire."""
    usual, interval = Determinism(), use_case.spec.monitor.interval_seconds
    lag = longest_window(alert, use_case.rules) + 2 * interval
    pending = max(waits_for(rule) for rule in use_case.rules if rule.name == alert)
    hold = max(usual.sustained_clear_seconds, 4 * interval, 4 / use_case.load.rate)
    return {
        "fire_seconds": math.ceil(usual.confirm_fire_timeout_seconds + lag + pending),
        "clear_seconds": math.ceil(usual.max_clear_seconds + lag),
        "hold_seconds": math.ceil(hold),
    }


def _scope(use_case: UseCase, alert: str) -> list[str]:
    paged = {rule.labels.get("service") for rule in use_case.rules if rule.name == alert}
    services = use_case.spec.services
    graded = [name for name, it in services.items() if it.from_workspace or name in paged]
    # A label that names none of the services would put the alert itself out of scope.
    unknown = [name for name in paged if name and name not in services and "{{" not in name]
    return [] if unknown else graded


def _warnings(use_case: UseCase, copy: Repository, faulty: str, fixed: str) -> Iterator[str]:
    if use_case.protected:
        changed = ("diff", "--name-only", "-z", "--no-renames", "--diff-filter=MD", faulty, fixed)
        names = copy.git(*changed, "--", *use_case.protected).split(b"\0")
        if listed := ", ".join(os.fsdecode(name) for name in names if name):
            yield (
                f"The fix also changed {listed}. CI keeps the older version, so a fix that "
                "needs the newer one is rejected."
            )
    if requirements := use_case.spec.workspace.requirements:
        listing = copy.git("ls-tree", "--format=%(objectname)", faulty, "--", requirements).strip()
        then = copy.git("cat-file", "blob", listing.decode()).split() if listing else []
        if not set(then) <= set((use_case.source / requirements).read_bytes().split()):
            yield f"{requirements} was different then. The old code runs with today's packages."
