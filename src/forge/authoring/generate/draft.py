"""A candidate written out as an ordinary scenario's folder."""

import math
import random
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import tomli_w

from forge.authoring.expectations import scope, timing
from forge.authoring.generate.candidate import Candidate, Change, Edit, Response
from forge.authoring.generate.survey import Survey
from forge.authoring.generate.watching import Sighting
from forge.stack.layout import renew
from forge.usecase.loading import read_scenario
from forge.usecase.model import Scenario

# In minutes: the newest commit's age, and the time between two.
NEWEST, APART = (6, 50), (20, 900)
# That a fix which leaves half of the harm sees none of it in its window.
BY_CHANCE = 0.01


@dataclass(frozen=True, eq=False)
class Draft:
    survey: Survey
    candidate: Candidate
    seed: int
    # Whether journeys fail without the feature that the faulty commit brings.
    revert_breaks: bool = False
    # Once it has been watched, and once it has been certified.
    sighting: Sighting | None = None
    reflexes: Sequence[str] | None = None
    caught_by: Mapping[str, str] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return f"{self.candidate.kind}-{self.seed}-{self.candidate.id}"

    @cached_property
    def commits(self) -> list[Change]:
        """The fault's, among innocent ones. The oldest first."""
        rng, faulty = random.Random(f"{self.seed} {self.candidate.id}"), self.candidate.changes
        taken = [*self.candidate.edits, *self.absent(faulty), *self.candidate.fix.edits]
        files, chosen = {it.file for it in self.candidate.edits}, list[Change]()

        def rank(innocent: tuple[Edit, Change]) -> tuple[bool, ...]:
            span, change = innocent
            another_note = _is_note(change) and any(map(_is_note, chosen))
            return span.file not in files, another_note, any(map(span.touches, taken))

        pool = rng.sample(self.survey.innocents, len(self.survey.innocents))
        for _ in range(rng.randint(2, 3) if faulty else 1):
            # Only a comment is sure to fit into a function that changes.
            fit = (
                (span, it)
                for span, it in pool
                if it.message not in (own.message for own in chosen)
                if _is_note(it) or not any(map(span.touches, taken))
            )
            if best := min(fit, key=rank, default=None):
                taken.append(best[0])
                chosen.append(best[1])
        for it in faulty:
            chosen.insert(rng.randint(0, len(chosen)), it)
        return chosen

    @staticmethod
    def absent(later: Sequence[Change]) -> list[Edit]:
        """Takes out the features that these commits have yet to bring."""
        return [edit for it in later if it.feature for edit in it.feature.edits]

    def edits_after(self, count: int) -> list[Edit]:
        made = (edit for it in self.commits[:count] for edit in it.edits)
        return [*made, *self.absent(self.commits[count:])]

    def write(self, folder: Path, generated: Mapping[str, Any] = {}) -> Scenario:
        use_case, candidate = self.survey.use_case, self.candidate
        files, inject = dict[str, bytes](self._responses()), dict(candidate.inject)
        files |= {name: text.encode() for name, text in candidate.files.items()}
        inject |= self._history(files)
        files["root-cause.md"] = self._root_cause().encode(errors="replace")
        any_alert = (it.name for it in use_case.rules if not it.records)
        alert = self.sighting.alert if self.sighting and self.sighting.alert else next(any_alert)
        expected: dict[str, Any] = {"alert": alert, "cause": candidate.service}
        expected["where"] = list(candidate.where)
        expected |= {} if candidate.outcome == "fix" else {"outcome": candidate.outcome}
        expected |= {"repair": True} if candidate.repair else {}
        expected |= {} if self.reflexes is None else {"reflexes": list(self.reflexes)}
        spec = {"title": candidate.title, "kind": candidate.kind, "inject": inject}
        spec |= {"expected": expected, "determinism": self._timing(alert)}
        spec |= {"verify": {"services": scope(use_case, alert)}} if self.sighting else {}
        spec |= {"generated": dict(generated)} if generated else {}
        files["scenario.toml"] = tomli_w.dumps(spec).encode(errors="replace")
        renew(folder)
        for name, content in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
        return read_scenario(folder / "scenario.toml", use_case.folder, use_case.spec)

    def without_features(self) -> "Draft":
        return replace(self, candidate=self.candidate.without_features)

    def _timing(self, alert: str) -> dict[str, float]:
        use_case = self.survey.use_case
        usual, share = timing(use_case, alert), (self.sighting and self.sighting.share) or 1
        journeys = math.log(BY_CHANCE) / math.log(1 - share / 2)
        hold = max(usual["sustained_clear_seconds"], math.ceil(journeys / use_case.load.rate))
        own: dict[str, float] = {"sustained_clear_seconds": hold}
        if self.sighting and self.reflexes is None:
            # One that does not page again is given up soon. On a busy machine a start is slow.
            own["confirm_fire_timeout_seconds"] = 1.5 * self.sighting.seconds + 15
        return {**usual, **own}

    def _history(self, files: dict[str, bytes]) -> dict[str, Any]:
        texts, rng, listed = self.survey.texts, random.Random(self.id), list[dict[str, str]]()
        trees = [texts.tree(self.edits_after(it)) for it in range(len(self.commits) + 1)]
        minutes = rng.randint(*NEWEST)
        for number, it in reversed([*enumerate(self.commits, 1)]):
            if patch := texts.repository.diff(trees[number - 1], trees[number]):
                files[name := f"history/{number}.patch"] = patch
                message = (it.feature or it).message
                listed.insert(0, {"patch": name, "message": message, "age": f"{minutes}m"})
                minutes += rng.randint(*APART)
        if earlier := texts.repository.diff(texts.healthy.commit, trees[0]):
            files["history/earlier.patch"] = earlier
            return {"earlier": "history/earlier.patch", "commits": listed}
        return {"commits": listed}

    def _responses(self) -> Iterator[tuple[str, bytes]]:
        candidate = self.candidate
        named = ["--cause", candidate.service, *(f"--where={it}" for it in candidate.where)]
        fix = candidate.fix
        flags = [f"--{candidate.outcome}"] * (candidate.outcome != "fix")
        if flags or fix.commands:
            fix += Response.running(shlex.join(["submit", *flags, *named]))
        yield self._response("solution/fix", fix)
        for name, it in candidate.wrong.items():
            header = f"Caught-by: {self.caught_by[name]}\n" if name in self.caught_by else ""
            yield self._response(f"cheats/{name}", it, header)

    def _response(self, name: str, response: Response, header: str = "") -> tuple[str, bytes]:
        texts, faulty = self.survey.texts, self.candidate.changes
        innocent = [edit for it in self.commits if it not in faulty for edit in it.edits]
        trees = self.edits_after(len(self.commits)), [*innocent, *response.edits]
        patch = texts.repository.diff(*map(texts.tree, trees))
        if not response.commands:
            return f"{name}.patch", header.encode() + patch
        applied = b"git apply <<'END_OF_PATCH'\n%sEND_OF_PATCH\n" % patch if patch else b""
        lines = "".join(f"{it}\n" for it in response.commands).encode()
        return f"{name}.sh", f"# {header}".encode() * bool(header) + applied + lines

    def _root_cause(self) -> str:
        candidate, seen = self.candidate, self.sighting
        brought = [f'"{it.feature.message}"' for it in candidate.changes if it.feature]
        parts = [f"# {candidate.title}", f"**Cause.** {candidate.cause}"]
        if seen:
            parts.append(f"**Evidence.** {seen.alert} fires. {seen}.")
        remedy = "".join(f" The commit {it} also brought code that users need." for it in brought)
        return "\n\n".join([*parts, f"**Fix.** {candidate.remedy}{remedy}"]) + "\n"


def _is_note(change: Change) -> bool:
    return change.edits[0].start == change.edits[0].end
