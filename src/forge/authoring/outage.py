"""`forge scenario add`: a past fix becomes a scenario, with its parent as the faulty revision."""

import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from forge.authoring.copying import listed
from forge.authoring.expectations import scope, timing
from forge.authoring.past import ServiceHistory
from forge.authoring.writing import new_folder, render
from forge.errors import BadInput
from forge.faults.injection import load_use_case
from forge.masking import Masker
from forge.stack.git.history import source_files
from forge.stack.git.repository import MAX_CHANGE_BYTES, Repository
from forge.stack.git.scrubbing import scrubbed
from forge.usecase.loading import require_alert
from forge.usecase.model import TRAFFIC, Scenario, UseCase
from forge.usecase.schema import Determinism
from forge.usecase.values import NAME

# Beyond this, a run spends longer waiting for the alert than on everything else.
SLOW_ALERT_SECONDS = 60
WRITTEN = ("history.bundle", "solution", "root-cause.md", "scenario.toml")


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
        past.require_whole(fix)
        fixed = past.tree(fix, fix)
        faulty, commits = past.replay(parent, fix) if fixed else (None, 0)
        if not (faulty and fixed):
            raise BadInput(f"--fix-commit: {past.folder} did not exist yet at {parent[:12]}.")
        copy, faulty, fixed = past.in_sha1(faulty, fixed)
        said = os.fsencode(past.message(fix)).decode(errors="replace")
        faulty, fixed, replaced = _without_secrets(copy, copy.commit(fixed, faulty, said), use_case)
        patch = copy.diff(faulty, copy.restored(fixed, faulty, use_case.protected))
        if not patch or len(patch) > MAX_CHANGE_BYTES:
            what = f"over {MAX_CHANGE_BYTES >> 20} MB" if patch else "nothing"
            kept = ", ".join(use_case.protected) or "none"
            raise BadInput(
                f"--fix-commit: {fix[:12]} changes {what} in {past.folder} that a responder could "
                f"change (protected: {kept}). Name the commit that mended the service."
            )
        notes = [*_warnings(use_case, copy, faulty, fixed), *_missing_files(past, copy, faulty)]
        if replaced:
            notes.append(
                f"Dummies take the place of the secrets in {listed(replaced)}. If the old code "
                "needs one, give it a value made for testing with [inject] patch."
            )
        message, limits = Masker.of_model_keys()(_message(copy, fixed)), timing(use_case, alert)
        to_fire = limits["confirm_fire_timeout_seconds"]
        if to_fire > Determinism().confirm_fire_timeout_seconds + SLOW_ALERT_SECONDS:
            remedy = 'set [monitor] compress = "auto"'
            if use_case.spec.monitor.compress == "auto":
                remedy = "raise [load] rate, since its threshold needs many journeys"
            notes.append(f"{alert} may take {to_fire} s to fire. For quicker runs, {remedy}.")
        with new_folder(folder, WRITTEN):
            copy.move_head(faulty)
            copy.git("bundle", "create", "--quiet", folder / "history.bundle", "HEAD")
            (folder / "solution").mkdir()
            (folder / "solution/fix.patch").write_bytes(patch)
            (folder / "root-cause.md").write_text(f"{message}\n", "utf-8", errors="replace")
            title = f"Before the fix: {message.partition(chr(10))[0]}"
            values = {"title": title, "parent": parent, "alert": alert}
            render(folder, "scenario.toml", **values, **limits, services=scope(use_case, alert))
            scenario = load_use_case(use_case.location).scenario(name)
    return AddedScenario(scenario, fix, parent, commits, notes)


def _without_secrets(copy: Repository, fix: str, use_case: UseCase) -> tuple[str, str, list[str]]:
    """The faulty commit and the fix, in one pass so that they agree, and the paths that changed."""
    own = use_case.source.is_relative_to(use_case.folder)
    workspace = copy.stored(use_case.source, source_files(use_case.source, copy, own))
    fix, changed = scrubbed(copy, fix, workspace)
    return copy.resolve(f"{fix}^"), fix, changed


def _message(copy: Repository, commit: str) -> str:
    return copy.git("log", "-1", "--format=%B", commit).decode(errors="replace").strip()


def _warnings(use_case: UseCase, copy: Repository, faulty: str, fixed: str) -> Iterator[str]:
    if use_case.protected:
        changed = ("diff", "--name-only", "-z", "--no-renames", "--diff-filter=MD", faulty, fixed)
        names = copy.git(*changed, "--", *use_case.protected).split(b"\0")
        if changed_too := listed([os.fsdecode(name) for name in names if name]):
            yield (
                f"The fix also changed {changed_too}. CI keeps the older version, so a fix that "
                "needs the newer one is rejected."
            )
    if Path(use_case.load.journey).with_name(TRAFFIC).exists():
        yield "If the service answered differently then, run `forge traffic import` again."


def _missing_files(past: ServiceHistory, copy: Repository, faulty: str) -> Iterator[str]:
    for name in sorted(
        it for it in past.lacking if copy.git("ls-tree", faulty, "--", it).startswith(b"160000")
    ):
        yield (
            f"The submodule {name} is not checked out, or lacks its commit of that time, so it is "
            "empty in this scenario. Run `git submodule update --init`, and add the scenario again."
        )
    if pointers := copy.lfs_pointers(faulty):
        yield f"{pointers[0]} is in Git LFS. The faulty revision has only its pointer."
