"""A home with something on every page, and the same text wherever a stranger could write."""

from forge.assets import ContinuityAuditor, ExampleRenderer, RemediationLoop
from forge.authoring.generate import findings
from forge.lessons import log_incident
from forge.remediation import Entry, ReviewQueue, Skill, SkillRegistry
from forge.store import write_json
from forge.timeline.coverage import Coverage
from forge.timeline.events import Taken
from tests.campaign.made_up import change_json, write_campaign, write_run

HOSTILE = "<img src=x onerror=alert(1)><script>alert(1)</script>"


def furnish(home, text=HOSTILE):
    """Returns the paths of the pages that show the text."""
    responder = {"runner": "external", "agent": text}
    run = write_run(home / "runs", "rejected", scenario=text, reason=text)
    run.timeline.append(Taken(responder=responder))
    differences = (
        f'GET /{text}: name is "Ada {text}", where the good revision gives "Eve {text}"',
        f'shop.db: notes: text was rewritten in 2 rows; for 7, "{text}" became null',
        f"api.log now holds users' {text}",
    )
    covered = Coverage(good_revision=text, routes=[f"GET /{text}"], unreached=[f"PUT /{text}"])
    run.write_record()
    change_json(run.record_path, differences=differences, coverage=covered.model_dump())
    write_findings("shop-1", text)
    (run.folder / "diff.patch").write_text(f"+{text}\n")
    (run.folder / "rca.md").write_text(
        f"# Cause\n{text} [a](javascript:b) ![c](http://x.invalid/d)"
    )
    call = {"function_name": text, "arguments": {"command": text}}
    steps = [
        {"source": "user", "message": f"{text} \ud800"},
        {"source": "agent", "message": [{"text": text}], "tool_calls": [call, 7]},
        {"source": "agent", "message": None, "observation": {"results": [{"content": text}]}},
    ]
    write_json(run.folder / "transcript.json", {"steps": steps})
    campaign = write_campaign(home / "out", {"a": {"x": "p ef"}, "b": {"x": "p p"}}, reason=text)
    for _ in range(2):
        log_incident(
            "slow-shop",
            text,
            root_cause=text,
            guard="tests/test_cache.py",
            file=home / "LESSONS.md",
        )
    SkillRegistry().learn(
        Skill.new("incident", text, {text: text}, f"--- a\n+{text}", {"run": text})
    )
    for kind in ("incident", "approval", "unheard-of"):
        data = {"run_id": run.id, "attempts": 3}
        ReviewQueue().add(Entry(id=f"{kind}-1", kind=kind, title=text, report=text, data=data))
    fixed = ["/", "/runs", "/alerts", "/lessons", "/skills", "/review", "/review/approval-1"]
    return [*fixed, f"/runs/{run.id}", f"/campaigns/{campaign.id}"]


def write_findings(key, *faults, stamp=""):
    alike = {"kind": "code", "share": 0.5, "watched_seconds": 9}
    missed = [{"route": it, "fault": it, "where": [it], "users_saw": it, **alike} for it in faults]
    made = findings.Findings(use_case="shop", seed=0, stamp=stamp, unalerted=missed)
    made.write(findings.folder() / key / "0.json")


def unresolved_shot(home):
    """The review entry of a shot that no prompt can mend."""
    loop = RemediationLoop(ContinuityAuditor(), ExampleRenderer(), home / "art")
    loop.remediate({"shot_id": "dark", "prompt": "An eclipse"})
    (entry,) = (it for it in ReviewQueue().entries() if it.kind == "asset")
    return entry
