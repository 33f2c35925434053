"""Show that a guard can fail: it must catch the bad case and let the good one through."""

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from forge.errors import BadInput
from forge.home import home
from forge.lessons import shell
from forge.lessons.api import get_lesson, update_lesson
from forge.lessons.guards.outcome import why_untested
from forge.lessons.ledger.file import File, locate
from forge.lessons.project import environment, git, guard_file, read_guard, root_of, text_of

OUTPUT_BYTES = 200_000
Case = str | Path  # a revision, or a file for a hook to read


@dataclass(frozen=True)
class GuardRun:
    case: str
    outcome: shell.CommandExit


@dataclass(frozen=True)
class Proof:
    id: str
    guard: str
    bad: GuardRun
    good: GuardRun
    objection: str | None = None  # why the failure on the bad case shows nothing

    @property
    def judged(self) -> bool:
        """A command that never started, or never ended, has caught nothing."""
        return self.bad.outcome.ran and self.good.outcome.ran

    @property
    def proved(self) -> bool:
        failed, passed = self.bad.outcome.exit_code != 0, self.good.outcome.exit_code == 0
        return self.judged and failed and passed and not self.objection

    @property
    def verdict(self) -> str:
        if self.proved:
            return f"Proved, and recorded in {self.id}."
        if not self.judged:
            return (
                "Not proved: the command did not run to its end. It runs in a scratch copy; "
                "ignored tools, such as a virtual environment, are under $FORGE_PROJECT."
            )
        if self.good.outcome.exit_code != 0:
            return (
                "Not proved: the guard fails on the good case. --with brings files that it needs."
            )
        if self.objection:
            return f"Not proved: {self.objection}"
        return "Not proved: the guard passes on the bad case, so it would not have caught it."


def prove_guard(
    id: str,
    bad: Case,
    good: Case,
    cmd: str,
    *,
    guard: str | None = None,
    carry: Sequence[Path] = (),
    timeout_seconds: float = 600,
    file: File = None,
) -> Proof:
    """Run `cmd` on both cases in scratch folders. Only a proof that holds is recorded."""
    ledger = locate(file, id)
    lesson = get_lesson(id, file=ledger)
    if not cmd.strip():
        raise BadInput("--cmd is empty. Give the command that runs the guard.")
    named = guard or lesson.guard
    found = _guard_file(lesson.id, named, ledger)
    # A ledger may be kept outside the project that holds its guards.
    inside = ledger if root_of(ledger) in _placed(found).parents else home() / ledger.name
    root = root_of(inside)
    todays = [_relative(path, root) for path in (found, *carry)]
    cases = [_checked(case, root) for case in (bad, good)]
    on_bad, on_good = (_try(case, cmd, todays, root, timeout_seconds) for case in cases)
    proof = Proof(lesson.id, named, on_bad, on_good)
    if proof.proved:
        about, failure = f"{lesson.title} {lesson.root_cause}", proof.bad.outcome
        if line := why_untested(failure.output, f"{text_of(found)} {cmd}", about):
            objection = (
                f'on the bad case, no test ran and failed. It stopped at "{line}". Test what '
                "both revisions have, and assert what the failure did."
            )
            return replace(proof, objection=objection)
        control = _try(cases[0], cmd, todays, root, timeout_seconds, emptied=todays[0]).outcome
        if _ending(control) == _ending(failure):
            objection = (
                f"the command fails on the bad case in the same way when {todays[0]} is empty, "
                "so something else fails it. Run the guard alone."
            )
            return replace(proof, objection=objection)
        words = f"fails on {proof.bad.case}, passes on {proof.good.case}, run as: {cmd}"
        update_lesson(lesson.id, guard=guard, proof=words, file=ledger)
    return proof


def _ending(outcome: shell.CommandExit) -> tuple[int | None, str]:
    """Its last line, but for counts, times and the scratch folder."""
    return outcome.exit_code, re.sub(
        r"forge-prove-\w+|[\d=]", "", outcome.output.rpartition("\n")[2]
    )


def _guard_file(id: str, named: str, ledger: Path) -> Path:
    guard = read_guard(named)
    if guard is None:
        raise BadInput(f"{id} names no guard to prove (it has {named!r}). Pass --guard PATH.")
    found = guard_file(guard, ledger)
    if found is None:
        raise BadInput(f"The guard of {id}, {named}, does not exist in {root_of(ledger)}.")
    return found


def _placed(path: Path) -> Path:
    """Where the path itself lies, not where a symlink of that name leads."""
    return Path(os.path.normpath(path.absolute().parent.resolve() / path.name))


def _relative(path: Path, root: Path) -> Path:
    if not path.exists() or root not in _placed(path).parents:
        raise BadInput(f"{path} is not a file or a folder inside {root}.")
    return _placed(path).relative_to(root)


def _checked(case: Case, root: Path) -> Case:
    if isinstance(case, Path):
        if not case.is_file():
            raise BadInput(f"The input {case} is not a file.")
        return case
    if not (root / ".git").exists():
        raise BadInput(f"{root} is not a git repository. Use --bad-input and --good-input.")
    asked = ["rev-parse", "--verify", "--quiet", "--end-of-options", f"{case}^{{commit}}"]
    if commit := git(root, *asked, may_fail=True):
        return commit
    raise BadInput(f"{case!r} is not a commit in {root}. A shallow clone may need a fetch.")


def _try(
    case: Case,
    cmd: str,
    todays: list[Path],
    root: Path,
    timeout_seconds: float,
    emptied: Path | None = None,
) -> GuardRun:
    with tempfile.TemporaryDirectory(prefix="forge-prove-", ignore_cleanup_errors=True) as scratch:
        tree = Path(scratch).resolve() / "tree"
        env = environment() | {"FORGE_PROJECT": str(root), "FORGE_HOME": str(tree)}
        env |= {"CLAUDE_PROJECT_DIR": str(tree), "PWD": str(tree)}
        source = None
        if isinstance(case, Path):
            source = Path(scratch, "input", case.name)
            _copy(case, source)
            cmd = cmd.replace("{input}", shlex.quote(str(source)))
            env["FORGE_INPUT"] = str(source)
            todays = [*_working_files(root), *todays]
        else:
            # A clone, unlike a worktree, leaves no trace in the user's repository.
            git(root, "clone", "--quiet", "--shared", "--no-checkout", ".", str(tree))
            git(tree, "-c", f"core.hooksPath={os.devnull}", "checkout", "-q", "--detach", case)
        for path in todays:
            _clear_links(tree, path)
            _copy(root / path, tree / path)
        if emptied and (tree / emptied).is_file():
            (tree / emptied).write_text("")
        elif emptied:
            shutil.rmtree(tree / emptied)
        outcome = shell.run(cmd, tree, env, timeout_seconds, source, OUTPUT_BYTES)
    return GuardRun(f"input {case.name}" if isinstance(case, Path) else case[:12], outcome)


def _working_files(root: Path) -> list[Path]:
    if not (root / ".git").exists():
        return []
    listed = git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return [Path(name) for name in listed.split("\0") if (root / name).is_file()]


def _clear_links(tree: Path, path: Path) -> None:
    """A copy onto a symlink in the old revision would land outside the scratch folder."""
    for step in (*reversed(path.parents), path):
        if (tree / step).is_symlink() or (tree / step).is_file():
            (tree / step).unlink()


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(target, ignore_errors=True)
    if source.is_dir():
        shutil.copytree(source, target, ignore_dangling_symlinks=True)
    else:
        shutil.copy(source, target)
