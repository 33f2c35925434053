"""A real past fix, taken back out of today's code."""

import os
import random
import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import accumulate
from pathlib import PurePosixPath

from forge import dummies
from forge.authoring.generate.candidate import Candidate, Change, Edit
from forge.authoring.generate.code.features import feature_of
from forge.authoring.generate.kinds.code import WITH_A_FEATURE, switched_off
from forge.authoring.generate.survey import NoneOfThisKind, Survey
from forge.behaviour.source import NOT_SERVED
from forge.stack.git.command import GitFailed, git
from forge.stack.git.history import tracked_files
from forge.stack.git.repository import DoesNotApply

MOST_COMMITS, MOST_BYTES = 1000, 20_000
A_FIX = r"fix|bug|crash|error|regress|broke|handle|prevent|avoid|leak|slow|missing|wrong"
NO_CODE = re.compile(r"(?i)\.(md|rst|txt|css|svg|lock)$|(^|/)(\.|package)")


def candidates(survey: Survey, rng: random.Random) -> Iterator[Candidate]:
    """Those in code that journeys run come first."""
    folder = survey.use_case.repository
    own = folder.is_relative_to(survey.use_case.folder) and not (folder / ".git").exists()
    if own or not folder.is_dir() or not tracked_files(folder):
        raise NoneOfThisKind("[workspace] repository names no git repository")
    wanted = (
        f"--max-count={MOST_COMMITS}",
        "--no-merges",
        "-i",
        "-E",
        f"--grep={A_FIX}",
        "--format=%H",
    )
    commits = git("log", *wanted, "--", ".", cwd=folder, foreign=True).decode().split()
    found = list(filter(None, (_taken_back(survey, it, rng) for it in commits)))
    if not found:
        raise NoneOfThisKind(
            f"none of its {len(commits)} past fixes can be taken out of code that is used"
        )
    rng.shuffle(found)
    return iter(sorted(found, key=lambda it: not it.wrong))


def _taken_back(survey: Survey, commit: str, rng: random.Random) -> Candidate | None:
    texts, folder = survey.texts, survey.use_case.repository
    options = "--relative", "-R", "-U1", "--diff-filter=M", "--no-ext-diff", "--no-textconv"
    with suppress(GitFailed, DoesNotApply):
        patch = git("diff", *options, "--no-color", "--src-prefix=b/", "--dst-prefix=a/",
                    f"{commit}^", commit, cwd=folder, foreign=True)  # fmt: skip
        # A fix may have been to take a secret out.
        if not patch or len(patch) > MOST_BYTES or dummies.secrets_in(patch):
            return None
        tree = texts.repository.patched(texts.healthy.commit, patch, "")
        files = [it.path for it in texts.repository.changes(texts.healthy.commit, tree)]
        served = [it for it in files if not NOT_SERVED.search(it) and not NO_CODE.search(it)]
        protected = survey.use_case.protected
        if not served or any(PurePosixPath(a).is_relative_to(b) for a in served for b in protected):
            return None
        earlier = {it: os.fsdecode(texts.repository.read(tree, it)) for it in served}
        edits = tuple(it for file in served for it in _edits(file, texts[file], earlier[file]))
        function = next((it for it in survey.functions if any(map(it.span.touches, edits))), None)
        unused = [it.span for source in survey.sources for it in source.functions]
        if survey.places and not function and all(any(map(it.touches, unused)) for it in edits):
            return None
        subject = git("log", "-1", "--format=%s", commit, cwd=folder, foreign=True)
        said = subject.decode(errors="replace").strip()
        brings = function and rng.random() < WITH_A_FEATURE
        feature = feature_of(function, survey.sources) if function and brings else None
        name = function.name if function else PurePosixPath(served[0]).stem
        return Candidate(
            "history",
            f"A past fix is undone: {said}",
            f'A commit took {commit[:12]}, "{said}", back out of {", ".join(served)}.',
            "Make that fix again.",
            (function.source.file if function else served[0],),
            survey.functions[function].service if function else survey.own_services[0],
            wrong=switched_off(function) if function else {},
            changes=(Change(f"Simplify {name}", edits, feature),),
        )
    return None


def _edits(file: str, now: str, earlier: str) -> Iterator[Edit]:
    ours, theirs = now.splitlines(keepends=True), earlier.splitlines(keepends=True)
    at = [0, *accumulate(map(len, ours))]
    for what, first, last, start, end in SequenceMatcher(None, ours, theirs).get_opcodes():
        if what != "equal":
            yield Edit(file, at[first], at[last], "".join(theirs[start:end]))
