"""What only the other shots of a batch can show: a picture that came twice, and the odd one out."""

import threading
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from forge.assets import pictures
from forge.assets.attempts import ShotResult, Status
from forge.assets.audit.findings import Category
from forge.assets.audit.likeness import ALIKE, Likeness, typical
from forge.assets.lore.canon import Canon
from forge.assets.lore.prose import letters
from forge.remediation import Ending

MOST_ACCEPTED = 8
NO_RENDERER = "Its new prompt has no picture yet. Run the batch with a renderer."
SAME_PICTURE = "The renderer gave the very same picture for another shot. Does it use its prompt?"
Look = tuple[str, str]  # a character, and a digest of their facts in a shot


class Peers:
    def __init__(self, stored: Iterable[ShotResult]) -> None:
        self._lock = threading.Lock()
        self._results: dict[str, ShotResult] = {}
        self._prompts: dict[str, dict[str, str]] = defaultdict(dict)  # by pixels, then by shot
        self._accepted: dict[str, tuple[Look, Path]] = {}
        self._scores: dict[str | None, dict[str, float]] = {}  # by picture
        for result in stored:
            self.add(result)
            self._scores[result.best.image] = result.likeness

    def add(self, result: ShotResult) -> None:
        with self._lock:
            if before := self._results.get(result.shot_id):
                self._prompts[before.rendered].pop(result.shot_id, None)
            self._results[result.shot_id] = result
            self._prompts[result.rendered][result.shot_id] = letters(result.best.prompt)
            self._accepted.pop(result.shot_id, None)
            if result.accepted_attempt is not None and result.final and len(result.looks) == 1:
                # A picture that is too dark or blurred shows little of anyone.
                faults = result.attempts[result.accepted_attempt].findings
                if all(it.category is not Category.PHOTOMETRIC for it in faults):
                    self._accepted[result.shot_id] = min(result.looks.items()), Path(result.final)

    def accepted(self, look: Look) -> list[Path]:
        """The pictures of this character alone that a person has accepted."""
        with self._lock:
            found = [it for own, it in self._accepted.values() if own == look and it.exists()]
        return found[:MOST_ACCEPTED]

    def likeness(self, result: ShotResult) -> dict[str, float]:
        scores = self._scores.get(result.best.image, {}) | result.best.likeness
        return {name: it for name, it in scores.items() if name in result.looks}

    def references(self, canon: Canon) -> dict[str, tuple[Path, ...]]:
        """The lore's, and then the accepted shots."""
        accepted = {look[0]: self.accepted(look) for look in canon.looks.items()}
        found = {it: (*canon.references.get(it, ()), *accepted.get(it, ())) for it in canon.cast}
        return {name: it for name, it in found.items() if it}

    def doubt(self, result: ShotResult) -> str:
        """Why a shot that passed its own audit is still no pass."""
        with self._lock:
            same = self._prompts[result.rendered].values() if result.rendered else ()
            if any(prompt != letters(result.best.prompt) for prompt in same):
                return SAME_PICTURE
        if odd := [name for name, score in self.likeness(result).items() if score < ALIKE]:
            return f"Here {' and '.join(odd)} may not look the same as in other shots."
        return NO_RENDERER if result.images and not result.best.image else result.best.doubt

    def weigh(self, result: ShotResult) -> ShotResult:
        """The result, sent to a person if there is a doubt, and taken back if there is no more."""
        self.add(result)
        changes: dict[str, Any] = {"likeness": self.likeness(result)}
        if result.held and (doubt := self.doubt(result)):
            ended = {"status": Status.NEEDS_HUMAN_REVIEW, "ending": Ending.CANNOT_JUDGE}
            changes |= {**ended, "doubt": doubt, "final": None}
        elif result.doubt:
            status = Status.REMEDIATED if result.attempts[1:] else Status.PASSED
            changes |= {"status": status, "ending": Ending.RESOLVED, "doubt": "", "review_id": None}
        return result.model_copy(update=changes)

    def compare(self, likeness: Likeness | None) -> None:
        """Hold each character with no reference to their most typical shots, and accepted ones."""
        groups: dict[Look, list[ShotResult]] = defaultdict(list)
        for it in self._results.values():
            if it.held and not it.decision and Path(it.best.image or "\0").exists():
                for look in it.looks.items():
                    groups[look].append(it)
        scores: dict[str | None, dict[str, float]] = defaultdict(dict)
        for look, shots in groups.items():
            if not likeness or all(look[0] in it.best.likeness for it in shots):
                continue
            alone = [Path(it.best.image or "") for it in shots if len(it.looks) == 1]
            known = [*typical(likeness, alone), *self.accepted(look)]
            for image in filter(None, (it.best.image for it in shots)):
                others = [it for it in known if it != Path(image)]
                if others[1:]:  # Of two that differ, neither is the odd one.
                    frame = pictures.first_frame(Path(image))
                    scores[image][look[0]] = likeness.score(frame, others)
        self._scores = scores
