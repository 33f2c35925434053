"""`forge assets`: audit generated pictures against their lore, and mend them."""

import shlex
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from forge.assets import (
    Budget,
    ContinuityAuditor,
    ExampleRenderer,
    OverBudget,
    RemediationLoop,
    Shot,
    ShotResult,
    load_shots,
    run_batch,
)
from forge.assets.audit.auditor import NO_VISION
from forge.assets.audit.recipes import STARTERS
from forge.assets.batch import batch_id, check, forecast
from forge.assets.demo import write_demo
from forge.assets.failures import failures_in
from forge.assets.settings import asset_settings
from forge.assets.shots import check_prompt, overrides_from
from forge.cli.assets import options as opt
from forge.cli.assets import reference
from forge.cli.assets.output import (
    progress,
    show_forecast,
    show_lore,
    show_results,
    tell_of_lore,
    tell_of_unlisted_retries,
)
from forge.cli.output.json_option import AsJson
from forge.cli.output.terminal import say, say_json, tell
from forge.errors import BadInput, CannotJudge, ForgeError
from forge.home import home
from forge.lessons import Logged, log_incident
from forge.remediation import ReviewQueue, SkillRegistry

MOST_NOTICES = 5

group = typer.Typer(
    no_args_is_help=True, help="Audit generated images against their lore, and mend them."
)


@group.command(epilog=reference.AUDIT)
def audit(
    image: Annotated[
        Path, typer.Argument(help="A still, an animated image, a video or a folder of frames.")
    ],
    lore: opt.Lore = None,
    prompt: Annotated[opt.Text, typer.Option(metavar="TEXT", help="What it was made from.")] = None,
    character: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Who is in it.")
    ] = None,
    override: Annotated[
        list[str] | None, typer.Option(metavar="TRAIT=VALUE", help="A change from the lore.")
    ] = None,
    identity: opt.Identity = None,
    as_json: AsJson = False,
) -> None:
    """Judge one picture. Exit 1 if it is inconsistent, 3 if a configured check could not run."""
    check_prompt(prompt or "", "--prompt")
    auditor = ContinuityAuditor(lore, identity=identity)
    tell_of_lore(auditor.lore, lore)
    canon = auditor.canon(prompt, character or (), overrides_from(override or []))
    inspection = auditor.inspect(image, prompt, canon)
    verdict = inspection.audit
    for note in inspection.notes:
        tell(note)
    if inspection.doubt:
        raise CannotJudge(inspection.doubt)
    if as_json:
        say_json(verdict.model_dump(mode="json"))
    elif verdict.is_consistent:
        say(f"Consistent (confidence {verdict.confidence_score}).")
        if inspection.unchecked:
            say(f"Not checked in full: {', '.join(inspection.unchecked)}.")
    else:
        say(f"Inconsistent: {verdict.error_category} (confidence {verdict.confidence_score}).")
        say(verdict.mismatch_report)
        if verdict.remediation_prompt:
            say(f"Known fix: {verdict.remediation_prompt}")
    raise typer.Exit(not verdict.is_consistent)


@group.command(epilog=reference.RUN)
def run(
    shots: Annotated[Path, typer.Argument(help="The shots, in JSON, JSON Lines or CSV.")],
    out: opt.Out,
    lore: opt.Lore = None,
    renderer_cmd: opt.RendererCmd = None,
    comfyui: opt.ComfyUI = None,
    workflow: opt.Workflow = None,
    bind: opt.Binds = None,
    output_node: opt.OutputNode = None,
    images_url: opt.ImagesUrl = None,
    images_model: opt.ImagesModel = None,
    images_size: opt.ImagesSize = None,
    example_renderer: opt.Example = False,
    max_iterations: opt.MaxIterations = None,
    max_seconds: opt.MaxSeconds = None,
    max_model_calls: opt.MaxModelCalls = None,
    min_confidence: opt.MinConfidence = None,
    render_timeout: opt.RenderTimeout = None,
    jobs: opt.Jobs = 4,
    audit_only: opt.AuditOnly = False,
    fresh: opt.Fresh = False,
    identity: opt.Identity = None,
    budget_renders: opt.BudgetRenders = None,
    budget_calls: opt.BudgetCalls = None,
    dry_run: opt.DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Render, audit and mend a list of shots. Exit 1 if one is left for a person."""
    wanted = load_shots(shots)
    renderer = opt.chosen_renderer(
        renderer_cmd,
        (comfyui, workflow, bind, output_node),
        (images_url, images_model, images_size),
        example_renderer,
    )
    if not (renderer or audit_only):
        if unmade := next((shot for shot in wanted if shot.image is None), None):
            raise BadInput(
                f"The shot {unmade.shot_id} has no image, and there is no renderer. Give "
                "--renderer-cmd, --comfyui or --images-url, or --audit-only to check its prompt."
            )
        tell("There is no renderer, so the images are audited and none is regenerated.")
    caps = asset_settings(budget_renders=budget_renders, budget_calls=budget_calls)
    budget = Budget(caps.budget_renders, caps.budget_calls)
    try:
        with budget.frozen() if dry_run else nullcontext():
            auditor = ContinuityAuditor(
                lore, min_confidence=min_confidence, identity=identity, budget=budget
            )
    except OverBudget:
        raise OverBudget(
            f"A model has yet to read {lore}. `forge assets lore` has that done, with no cap."
        ) from None
    loop = RemediationLoop(
        auditor,
        renderer,
        out,
        queue=ReviewQueue(max_notices=MOST_NOTICES),
        max_iterations=0 if audit_only else max_iterations,
        max_seconds=max_seconds,
        max_model_calls=max_model_calls,
        render_timeout=render_timeout,
    )
    tell_of_lore(loop.auditor.lore, lore)
    if not loop.auditor.vision:
        tell(NO_VISION)
    if not loop.model and loop.settings.max_iterations:
        tell("Tier 2 is skipped: no language model is configured (FORGE_MODEL).")
    check(loop, wanted)
    show_forecast(forecast(loop, wanted, fresh), budget, alone=dry_run, as_json=as_json)
    if dry_run:
        return
    results = _batch(loop, wanted, jobs, fresh)
    _learn_lessons(results, loop.out)
    show_results(results, out, as_json)
    tell_of_unlisted_retries(loop.out, wanted)
    if any(result.outage and not result.decision for result in results):
        raise CannotJudge("Some shots could not be judged. The same command takes them up again.")
    raise typer.Exit(not all(result.settled for result in results))


@group.command("lore", epilog=reference.LORE)
def lore_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The lore, in Markdown or JSON.")],
    as_json: AsJson = False,
) -> None:
    """Show what Forge understood of a lore bible, and what it did not."""
    show_lore(ContinuityAuditor(file, vision=None).lore, file, as_json)


@group.command()
def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where it all goes.")] = Path(
        "forge-demo"
    ),
    as_json: AsJson = False,
) -> None:
    """See it work with no key or GPU, on an example renderer that draws cartoons from prompts."""
    tell("This is an example: a procedural renderer draws each prompt. No model is called.")
    tell(NO_VISION)
    lore, shots = write_demo(out)
    # Its own skills, so that an example teaches the user's pipeline nothing.
    skills = SkillRegistry(out / "skills", STARTERS)
    auditor = ContinuityAuditor(
        lore, vision=None, skills=skills, model=None, identity=False, budget=Budget()
    )
    # A demo from an earlier release has its decisions in a queue of its own.
    own = (out / ".forge" / "review").exists()
    queue = ReviewQueue(out / ".forge" / "review" if own else None, max_notices=0)
    loop = RemediationLoop(
        auditor, ExampleRenderer(), out, model=None, queue=queue, max_iterations=3
    )
    results = _batch(loop, load_shots(shots), jobs=2, fresh=False)
    show_results(results, out, as_json, prefix=f"FORGE_HOME={shlex.quote(str(loop.out))} " * own)


def _batch(
    loop: RemediationLoop, shots: Sequence[Shot], jobs: int, fresh: bool
) -> list[ShotResult]:
    try:
        with progress(len(shots)) as advance:
            return run_batch(loop, shots, jobs=jobs, fresh=fresh, on_result=advance)
    except KeyboardInterrupt:
        tell("Stopped. Run it again, without --fresh, to go on from here.")
        raise


def log_lessons(results: Sequence[ShotResult], out: Path, ledger: Path) -> list[Logged]:
    """One occurrence for each kind of failure. A resumed batch is the same occurrence."""
    batch = batch_id(out)
    return [
        log_incident(**asdict(it), occurrence=batch, new=True, file=ledger)
        for it in failures_in(results)
    ]


def _learn_lessons(results: Sequence[ShotResult], out: Path) -> None:
    if not (ledger := home() / "LESSONS.md").exists():
        return
    try:
        logged = log_lessons(results, out, ledger)
    except ForgeError as error:  # The batch's work is done, and its results must still come out.
        tell(f"The lessons were not logged: {error}")
        return
    for entry in logged:
        if entry.counted:
            due = " A guard is due." if entry.lesson.guard_due else ""
            tell(f"Logged {entry.id} in {ledger.name}, occurrence {entry.seen_count}.{due}")


app = typer.Typer()
app.add_typer(group, name="assets")
