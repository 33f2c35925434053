"""Take one shot from its first render to a winner or to a person."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from forge.assets.attempts import (
    Candidate,
    Evidence,
    ShotResult,
    Status,
)
from forge.assets.audit.auditor import ContinuityAuditor, Default, ModelChoice
from forge.assets.audit.findings import Audit
from forge.assets.budget import OverBudget
from forge.assets.lore.canon import LOOK_KEYS, Canon
from forge.assets.lore.model import Kind
from forge.assets.mending import rounds
from forge.assets.mending.changes import inputs_of, judge_of, rewritten, unless_edited
from forge.assets.mending.learning import distil
from forge.assets.mending.peers import NO_RENDERER, Peers
from forge.assets.mending.rungs import Proposers
from forge.assets.mending.shot_run import ShotRun
from forge.assets.output import migration
from forge.assets.output.folder import ShotFolder, new_review_id
from forge.assets.output.progress import Inputs, Progress
from forge.assets.renderers.base import Renderer
from forge.assets.review import decisions
from forge.assets.review.handover import entry_for
from forge.assets.review.results import stored_results
from forge.assets.settings import asset_settings
from forge.assets.shots import Shot, shot_from
from forge.errors import BadInput
from forge.model import ModelClient, language_model
from forge.remediation import Decision, Ending, Entry, Ladder, ReviewQueue

EDITED, JUDGED, FRESH = (
    "The shot was edited",
    "The lore or the vision model has changed",
    "The batch was started over",
)


class RemediationLoop:
    """Render, audit and mend shots into the folder `out`. With no renderer it only audits.

    The limits default to [assets] in forge.toml. Threads may remediate different shots at once.
    """

    def __init__(
        self,
        auditor: ContinuityAuditor,
        renderer: Renderer | None,
        out: Path | str,
        *,
        model: ModelChoice = Default.CONFIGURED,
        queue: ReviewQueue | None = None,
        max_iterations: int | None = None,
        max_seconds: float | None = None,
        max_model_calls: int | None = None,
        render_timeout: float | None = None,
    ) -> None:
        self.auditor, self.renderer, self.out = auditor, renderer, Path(out).resolve()
        if model is Default.CONFIGURED:
            model = ModelClient(settings) if (settings := language_model()) else None
        self.model = model
        self.queue = queue or ReviewQueue()
        self.settings = asset_settings(
            max_iterations=max_iterations if renderer else 0,
            max_seconds=max_seconds,
            max_model_calls=max_model_calls,
            render_timeout=render_timeout,
        )
        self.stopping = threading.Event()
        self._peers: Peers | None = None
        self._lock = threading.Lock()

    def remediate(
        self,
        shot: Shot | Audit | Mapping[str, Any],
        report: Audit | Mapping[str, Any] | str | None = None,
        *,
        fresh: bool = False,
    ) -> ShotResult:
        """The result for this shot, going on from what `out` holds of it unless `fresh`.

        `report` is an audit of the shot as it stands, or just the words of one. A fault in it is
        mended even if Forge cannot see it. A picture that a person accepted stays in any case.
        What `audit_asset` returned knows its shot, and can be given alone.
        """
        if isinstance(shot, Audit):
            if (about := shot._about.shot) is None:
                raise BadInput("This report knows no prompt. Call remediate(shot, report).")
            return self.remediate(about, shot, fresh=fresh)
        shot = shot if isinstance(shot, Shot) else shot_from(shot, Path())
        self.peers.add(result := self._remediate(shot, _audit(report), fresh))
        return result

    @property
    def peers(self) -> Peers:
        with self._lock:
            self._peers = self._peers or Peers(stored_results(self.out))
            return self._peers

    def forget_peers(self) -> None:
        """A person may have decided on some since they were read."""
        self._peers = None

    def is_finished(self, shot: Shot) -> bool:
        """Whether a run would surely spend nothing on it. This asks no model."""
        folder = ShotFolder(self.out, shot.name)
        if not ((loaded := folder.load(shot.shot_id)) and loaded.result):
            return False
        entry = self.queue.find(loaded.review_id)
        asked = inputs_of(shot, None, loaded, bool(entry and entry.decision))
        try:
            with self.auditor.budget.frozen():
                run, _, changes = self._open(shot, folder, loaded, entry, asked, False, None)
        except OverBudget:
            return False
        return bool(_standing(loaded, entry, folder, changes) or self._earlier_result(run, entry))

    def _remediate(self, shot: Shot, audit: Audit | None, fresh: bool) -> ShotResult:
        folder = ShotFolder(self.out, shot.name)
        loaded, entry = self._load(shot, folder)
        asked = inputs_of(shot, audit, loaded, bool(entry and entry.decision))
        run, stored, changes = self._open(shot, folder, loaded, entry, asked, fresh, audit)
        if stored and (decided := self._decided(stored, folder, entry, asked, changes)):
            return decided
        if loaded and loaded.result and self._retry_must_wait(loaded, entry, run):
            return decisions.sent_back(loaded, entry, folder, [NO_RENDERER])
        result = self._earlier_result(run, entry) or self._climb(shot, run)
        references = {name: tuple(map(str, it)) for name, it in run.references.items()}
        cast = {"looks": run.canon.looks, "references": references}
        result = self.peers.weigh(result.model_copy(update=cast))
        # A person may have decided on the last round while this one ran.
        now = self.queue.find(run.progress.review_id)
        if stored and now and now != entry:
            if stored.round != run.progress.round:
                unseen = run.progress.as_round("A person decided while this ran.")
                stored = stored.model_copy(update={"earlier": stored.earlier + unseen})
            if decided := self._decided(stored, folder, now, asked, changes):
                return decided
            if now.decision is Decision.RETRY and result.status is Status.NEEDS_HUMAN_REVIEW:
                # The next run takes it up.
                result = result.model_copy(update={"review_id": now.id})
        result = self._publish(result, run)
        shown = {"columns": asked.columns, "left_alone": folder.final.others(result.final)}
        if (result := result.model_copy(update=shown)) != run.progress.result:
            most = run.progress.max_iterations if run.progress.result else None
            run.save(result=result, max_iterations=max(self.settings.max_iterations, most or 0))
        elif run.progress != loaded:
            run.save()
        return result

    def canon(self, shot: Shot) -> Canon:
        try:
            return self.auditor.canon(shot.prompt, shot.characters, shot.overrides, shot.columns)
        except BadInput as error:
            raise BadInput(f"Shot {shot.shot_id}: {error}") from None

    def _decided(
        self,
        stored: Progress,
        folder: ShotFolder,
        entry: Entry | None,
        asked: Inputs,
        changes: Sequence[str],
    ) -> ShotResult | None:
        """A person's decision, which no change undoes. A dismissed shot may be edited, though."""
        if not (result := _standing(stored, entry, folder, changes)):
            return None
        if entry:
            self.queue.withdraw(entry.id, f"The shot was {result.decision} from another home.")
        since = [f"{what} since it was {result.decision}." for what in changes]
        result = result.model_copy(update={"columns": asked.columns})
        return decisions.keep(stored, result, folder, since)

    def _retry_must_wait(self, stored: Progress, entry: Entry | None, run: ShotRun) -> bool:
        """With no renderer, a new prompt cannot answer for a picture that failed."""
        typed = rounds.pending_retry(stored, entry) and run.progress.retried[-1].prompt
        return bool(typed and not self.renderer and stored.result and stored.result.images)

    def _load(self, shot: Shot, folder: ShotFolder) -> tuple[Progress | None, Entry | None]:
        """The shot's progress, and its review entry, which from now on points at this folder."""
        if not (stored := folder.load(shot.shot_id)):
            for entry in self._entries_of_deleted_shots.get(folder.for_review.marker, ()):
                if entry.decision is Decision.ACCEPTED:
                    first = Candidate(prompt=shot.prompt, seed=0)
                    blank = Progress(review_id=entry.id, judge="", first=first)
                    if decisions.accepted_picture(blank, entry, folder):
                        return blank, entry
                self.queue.withdraw(entry.id, "The shot was started over.")
            return None, None
        if not (found := self.queue.find(stored.review_id)):
            return stored, None
        if found.folder and not found.folder.missing and found.folder.path != self.out:
            # This folder is a copy, and the original keeps the entry.
            own_id = {"review_id": new_review_id(shot.shot_id)}
            result = stored.result
            if result and result.review_id:
                result = result.model_copy(update=own_id)
            stored = stored.model_copy(update={**own_id, "result": result})
        folder.save(stored)
        return stored, self.queue.relocate(found.id, folder.for_review, stored.review_id)

    @cached_property
    def _entries_of_deleted_shots(self) -> dict[str, list[Entry]]:
        found: dict[str, list[Entry]] = {}
        # A damaged entry about something else must not stop a batch.
        for entry in self.queue.entries(decided_too=True, unreadable=[]):
            if entry.folder and entry.folder.missing and entry.folder.path == self.out:
                found.setdefault(entry.folder.marker, []).append(entry)
        return found

    def _open(
        self,
        shot: Shot,
        folder: ShotFolder,
        stored: Progress | None,
        entry: Entry | None,
        asked: Inputs,
        fresh: bool,
        report: Audit | None,
    ) -> tuple[ShotRun, Progress | None, list[str]]:
        """The run; what is stored, with the values that are no edit; and what has changed."""
        stored = stored and migration.with_inputs(stored, asked, shot, self.renderer)
        same = unless_edited(stored, asked, shot, self.renderer) if stored else None
        given = Path(shot.image) if shot.image else None
        if given and same and not given.exists() and same.attempts and same.attempts[0].image:
            given = Path(same.attempts[0].image)
        retry = rounds.pending_retry(stored, entry)
        if retry and retry[0].prompt and stored and rewritten(stored, asked):
            dropped = f'Its prompt, "{retry[0].prompt}", gave way to an edit of the shot.'
            note = f"{retry[0].note} {dropped}".strip()
            retry = (retry[0].model_copy(update={"prompt": "", "note": note}),)
        retried = (same.retried if same and not fresh else ()) + retry
        if typed := next((it.prompt for it in reversed(retried) if it.prompt), ""):
            shot, given, report = self._retyped(shot, typed), None, None
        canon = self.canon(shot)
        vision = self.auditor.vision.settings.name if self.auditor.vision else None
        judge = judge_of(canon, vision, bool(self.auditor.likeness))
        same = same and migration.with_judge(same, judge, canon, vision)
        changes = [EDITED] if stored and not same else []
        if stored and same and same.judge != judge:
            changes = [EDITED if stored.asked and stored.asked.scene != asked.scene else JUDGED]
        elif same:
            stored = same
        changes += [FRESH] * fresh
        resumable = same if same and not (fresh or retry or same.lacks_a_picture) else None
        if resumable and (not changes or (resumable.rendered and not resumable.attempts)):
            progress = resumable.model_copy(update={"judge": judge})
        else:
            progress = rounds.next_round(shot, asked, judge, stored, entry, changes, retried)
            if resumable and (progress := rounds.rechecking(progress, resumable)).recheck:
                given = resumable.final  # It stands for the attempt's picture, if that was deleted.
        about = given, self.settings.render_timeout, self.stopping, report
        # With no reference in the lore, an accepted shot is not what all others must match.
        references = self.peers.references(canon)
        canon = replace(canon, references={it: references[it] for it in canon.references})
        more = references, bool(shot.image and not typed)
        run = ShotRun(self.auditor, self.renderer, canon, folder, progress, *about, *more)
        return run, stored, changes

    def _retyped(self, shot: Shot, prompt: str) -> Shot:
        """The shot with a person's prompt, which may be about someone else altogether."""
        lore = self.auditor.lore
        cast = {it.name for *_, it in lore.find_names(prompt) if it.kind is Kind.CHARACTER}
        if not cast or cast == set(self.canon(shot).cast):
            return replace(shot, prompt=prompt, characters=self.canon(shot).expected)

        def still_meant(key: str) -> bool:
            who = lore.named(key.rpartition(".")[0] or key)
            return who.name in cast if who else bool(LOOK_KEYS.fullmatch(key)) or key == "when"

        overrides = {key: it for key, it in shot.overrides.items() if still_meant(key)}
        return replace(shot, prompt=prompt, characters=(), overrides=overrides)

    def _earlier_result(self, run: ShotRun, entry: Entry | None) -> ShotResult | None:
        """An earlier result that there is no reason to redo."""
        result = run.progress.result
        if result is None or result.status is not Status.NEEDS_HUMAN_REVIEW:
            return result
        waiting = entry and entry.decision is not Decision.WITHDRAWN
        spent = result.ending in (Ending.OUT_OF_ITERATIONS, Ending.OUT_OF_CANDIDATES)
        more_allowed = self.settings.max_iterations > (run.progress.max_iterations or 0)
        return result if waiting and (result.doubt or (spent and not more_allowed)) else None

    def _climb(self, shot: Shot, run: ShotRun) -> ShotResult:
        auditor, canon, progress = self.auditor, run.canon, run.progress
        suggested = run.report.remediation_prompt if run.report else None
        note = progress.retried[-1].note if progress.retried else ""
        models = auditor.budget.metered(self.model), auditor.budget
        proposers = Proposers(
            canon, auditor.skills, auditor.min_confidence, *models, suggested or "", note
        )
        model_name = self.model.settings.name if self.model else ""
        ladder = Ladder[Shot, Candidate, Evidence](
            rungs=proposers.rungs(),
            prove=run.prove,
            limits=self.settings.limits,
            identity=lambda take: (" ".join(take.prompt.casefold().split()), take.seed),
            skills=auditor.skills,
            distil=lambda climb: distil(climb, canon, proposers.reusable, model_name),
            on_attempt=run.keep,
        )
        earlier = [attempt.revived() for attempt in progress.attempts]
        subject = replace(shot, prompt=progress.first.prompt)
        return run.result(ladder.climb(subject, earlier, progress.first))

    def _publish(self, result: ShotResult, run: ShotRun) -> ShotResult:
        """Keep final/ true: it holds this shot's winner, or else a person is asked."""
        folder, review_id = run.folder, run.progress.review_id
        if result.status is Status.NEEDS_HUMAN_REVIEW:
            folder.final.unpublish()
            if not result.review_id:
                self.queue.add(entry_for(result, folder, review_id))
            return result.model_copy(update={"review_id": review_id})
        self.queue.withdraw(review_id, "The shot has passed since.")
        if not (winner := result.attempts[-1].image):
            folder.final.unpublish()
        elif not (result.final and Path(result.final).exists()):
            return result.model_copy(update={"final": str(folder.final.publish(Path(winner)))})
        return result


def _standing(
    stored: Progress, entry: Entry | None, folder: ShotFolder, changes: Sequence[str]
) -> ShotResult | None:
    result = decisions.standing(stored, entry, folder)
    redone = result and result.decision is Decision.DISMISSED and {EDITED, FRESH} & {*changes}
    return None if redone else result


def _audit(report: Audit | Mapping[str, Any] | str | None) -> Audit | None:
    if isinstance(report, str):
        found = {"is_consistent": not report.strip(), "mismatch_report": report}
        report = {"confidence_score": 1, "error_category": None, **found}
    try:
        return None if report is None else Audit.model_validate(report)
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{it}: " for it in first["loc"])
        raise BadInput(f"The report is not an audit: {where}{first['msg']}.") from None
