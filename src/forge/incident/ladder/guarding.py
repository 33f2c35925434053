"""Drafting a guard, proving it, and finding out which faults the shipped ones stop."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from forge import home
from forge.agents.choice import ResponderChoice
from forge.agents.transcripts.transcript import Transcript
from forge.agents.work_area import WorkArea
from forge.errors import BadInput, CannotJudge
from forge.faults.injection import Injection
from forge.incident.brief import shown
from forge.incident.ci.gate import CiGate, CiResult
from forge.incident.ladder import guards
from forge.incident.ladder.guards import Guard
from forge.incident.ladder.learning import Case
from forge.incident.preparation import require_confinable
from forge.incident.progress import Progress
from forge.lessons import get_lesson, home_ledger, update_lesson, why_untested
from forge.stack.layout import Layout
from forge.usecase.model import UseCase

BRIEF = """\
# Write a regression test

{title}, and the latest commit here is the fix (`git show`).

{rca}

Add one new test file under `{folder}` that fails on the commit before the fix and passes on this
one. Test the behaviour, not the wording of the fix, so that the test also catches the same mistake
made another way. Change no other file. CI runs {commands}, which must find the test.

Then run, once:

    submit "one line on what the test checks"
"""


@dataclass(frozen=True)
class StandaloneCi:
    """CI on any revision, with no incident under way."""

    use_case: UseCase
    ci: CiGate
    layout: Layout
    progress: Progress

    def run(self, commit: str, tests: Sequence[Guard] = ()) -> CiResult:
        return guards.gate(self.ci, commit, tests, self.layout.run / "ci.log")

    def objection(self, case: Case, guard: Guard) -> str | None:
        """Why this test is no guard; None once it is proved to be one."""
        if not (fixed := self.run(case.fixed, [guard])).ok:
            return f"It fails on the fixed revision: {fixed.detail}\n{fixed.output}"
        if (faulty := self.run(case.faulty, [guard])).ok:
            return (
                "It passes on the faulty revision, so it would not have stopped it. (If CI does "
                f"not find it as {guard.path}, give --at or --cmd.)"
            )
        if line := why_untested(faulty.output, guard.text, case.rca):
            return (
                f'On the faulty revision it stopped at "{line}", before it had tested anything. '
                "Test what both revisions have, and assert what the fault did."
            )
        if not (alone := self.run(case.faulty)).ok:
            return f"The faulty revision is red without it, so that proves nothing: {alone.detail}"
        return None


@dataclass(frozen=True)
class Draft:
    file: Path | None
    at: str = ""
    objection: str | None = None


def draft(held: StandaloneCi, case: Case, choice: ResponderChoice) -> Draft:
    use_case, repository, launcher = held.use_case, held.ci.repository, held.ci.launcher
    if not (agent := choice.agent_responder()):
        raise BadInput("A draft needs an agent. Give --agent or --agent-cmd, or set FORGE_MODEL.")
    require_confinable(agent, launcher.sandbox, choice)
    repository.move_head(case.fixed)
    area = WorkArea(held.layout.work_area, held.ci.registry, repository, case.fixed, launcher)
    drafts = home.home() / "guards" / "drafts" / case.lesson.replace("/", "%")
    transcript = Transcript(
        drafts / "transcript.json", case.run_id, agent.access.masker | launcher.secrets.masker
    )
    brief = BRIEF.format(
        title=get_lesson(case.lesson, file=home_ledger()).title,
        rca=case.rca.strip(),
        folder=guards.tests_folder(use_case),
        commands="; ".join(f"`{shown(command)}`" for command in use_case.spec.ci.commands),
    )
    made = Draft(None)
    for _ in range(choice.attempts or 1):
        held.progress.phase("Draft a test")
        response = agent.respond(brief, area, transcript)
        area.clear()
        if response.outage:
            raise CannotJudge(transcript.masker(response.failure))
        made = Draft(None, objection=transcript.masker(response.failure))
        if response.submission:
            held.progress.phase("Try it on both revisions")
            made = _take(held, case, response.submission.tree, drafts, transcript)
        if not made.objection:
            update_lesson(case.lesson, guard_status="proposed", file=home_ledger())
            break
        brief += f"\n## An earlier attempt\n\n{made.objection}\n"
    return made


def ship(held: StandaloneCi, case: Case, guard: Guard) -> Path:
    """Store a guard against which there is no objection, and link it to its lesson."""
    stored = guard.store(held.use_case)
    update_lesson(
        case.lesson,
        guard=stored.relative_to(home.home()).as_posix(),
        guard_status="shipped",
        prevention=f"{guard.path} runs in the CI gate of {held.use_case.name}",
        proof=f"fails on {case.faulty[:12]} and passes on {case.fixed[:12]} (run {case.run_id})",
        file=home_ledger(),
    )
    return stored


def stopped_by(held: StandaloneCi, commit: str, shipped: Sequence[Guard]) -> list[str] | None:
    """The lessons whose guards turn this commit red; None where it is red with no guard."""
    if held.run(commit, shipped).ok:
        return []
    if not held.run(commit).ok:
        return None
    only = len(shipped) == 1
    return [guard.lesson for guard in shipped if only or not held.run(commit, [guard]).ok]


def survey(
    held: StandaloneCi, shipped: Sequence[Guard]
) -> Iterator[tuple[str | None, list[str] | None]]:
    """`stopped_by` for the healthy revision, under None, and for each scenario's fault."""
    repository = held.ci.repository
    healthy = repository.resolve()
    yield None, stopped_by(held, healthy, shipped)
    for scenario in held.use_case.scenarios.values():
        repository.move_head(healthy)
        yield (
            scenario.id,
            stopped_by(held, Injection.of(scenario).commit(repository).faulty, shipped),
        )


def _take(held: StandaloneCi, case: Case, tree: str, drafts: Path, transcript: Transcript) -> Draft:
    repository, use_case = held.ci.repository, held.use_case
    listed = repository.git("diff", "-z", "--name-only", "--diff-filter=A", case.fixed, tree)
    added = [name for name in listed.decode(errors="replace").split("\0") if name]
    if len(added) != 1:
        return Draft(None, objection=f"It added {len(added)} files, and a guard is one new file.")
    if int(repository.git("cat-file", "-s", f"{tree}:{added[0]}")) > guards.GUARD_MB << 20:
        return Draft(None, objection=f"A guard may hold up to {guards.GUARD_MB} MB.")
    text = repository.git("cat-file", "blob", f"{tree}:{added[0]}").decode(errors="replace")
    path = PurePosixPath(added[0])
    guards.write_keeping(file := drafts / path.name, transcript.masker(text))
    at = "" if str(path.parent) == guards.tests_folder(use_case) else str(path)
    try:
        guard = guards.from_file(use_case, case.lesson, file, at, ())
    except BadInput as error:
        return Draft(file, at, str(error))
    return Draft(file, at, held.objection(case, guard))
