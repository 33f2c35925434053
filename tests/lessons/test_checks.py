import json
import shutil

import pytest

from forge.lessons import log_incident, update_lesson
from forge.lessons.checks.registry import LINKS, ORPHANS, SCHEMA
from tests.lessons.sample import ENTRY, LEDGER, SAMPLES


def findings(forge, id, *flags):
    (result,) = (c for c in forge("check", "--json", *flags).json["checks"] if c["id"] == id)
    return "\n".join(found["message"] for found in result["findings"])


def register(project, *checks):
    (project / "eval.json").write_text(json.dumps({"checks": checks}))


def test_the_stored_samples_pass(forge, project):
    shutil.copytree(SAMPLES, project, dirs_exist_ok=True)
    report = forge("check", "--json", "--today", "2026-05-04").json
    assert (report["errors"], report["warnings"], len(report["checks"])) == (0, 0, 3)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("- **doctrine:** n/a\n", "", "missing: doctrine"),
        ("- **incident_id:** worker-fork-race\n", "", "missing: incident_id"),
        ("### Fix\n", "", "missing: the section Fix"),
        ("** medium", "** TBD", "still tbd: blast_radius"),
        ("** medium", "** huge", "blast_radius is 'huge'"),
        ("** medium", "** high", "category in brackets"),
        ("** proposed", "** done", "guard_status is 'done'"),
        ("count:** 2", "count:** -2", "seen_count is '-2'"),
        ("count:** 2", "count:** 1", "Recurrence makes it 2"),
        ("** 2026-04-30", "** 04/30/2026", "last_seen is '04/30/2026'"),
        ("** 2026-04-30", "** 2026-04-01", "first_seen is after"),
        ("guard:** none", "guard:** be careful", "guard is 'be careful'"),
        ("[worker-fork-race]", "[other]", "the heading does not have"),
        ("2026-04-27T", "2026-13-27T", "the heading's time"),
    ],
)
def test_the_schema_check_warns(forge, ledger, old, new, said):
    ledger.write_text(ENTRY.replace(old, new))
    assert said in findings(forge, SCHEMA)
    assert forge("check").code == 0


@pytest.mark.parametrize("broken", ["### 2026-05-02", "## May 2nd"])
def test_an_entry_whose_heading_is_broken_does_not_vanish_in_silence(forge, ledger, broken):
    ledger.write_text(LEDGER.replace("## 2026-05-02", broken))
    assert "belong to no entry" in findings(forge, SCHEMA)


def test_an_orphan_is_more_than_seven_days_old_and_only_an_error_exits_1(forge, project, ledger):
    ledger.write_text(LEDGER)
    assert findings(forge, ORPHANS, "--today", "2026-05-04") == ""
    assert "8 days ago" in findings(forge, ORPHANS, "--today", "2026-05-05")
    assert forge("check", "--today", "2026-05-05").code == 0
    register(project, {"id": ORPHANS, "severity": "Error"})
    failed = forge("check", "--today", "2026-05-05")
    assert failed.code == 1
    assert "LESSONS.md:5 [worker-fork-race]" in failed.out


def test_tighten_waits_for_a_whole_clean_week(forge, project, ledger):
    def tighten(day):
        return forge("check", "--tighten", "--json", "--today", f"2026-05-{day}").json["tightening"]

    ledger.write_text(LEDGER)
    assert "Try again on 2026-05-08" in tighten("01")
    assert "needs a clean week" in tighten("08")
    update_lesson("worker-fork-race", guard_status="not-needed", date="2026-05-09")
    forge("check", "--today", "2026-05-10")
    assert "Try again on 2026-05-17" in tighten("16")
    assert not (project / "eval.json").exists()
    assert tighten("17").startswith("Tightened")
    log_incident("worker-fork-race", "Again", date="2026-05-18")
    assert forge("check", "--today", "2026-05-18").code == 1


def test_a_week_is_not_clean_because_nobody_looked(forge, ledger):
    ledger.write_text(LEDGER)
    forge("check", "--today", "2026-05-01")
    update_lesson("worker-fork-race", guard_status="not-needed", date="2026-05-09")
    assert "Try again on 2026-05-16" in forge("check", "--tighten", "--today", "2026-05-10").out


@pytest.mark.parametrize(
    ("guard", "content", "said"),
    [
        ("t.py", "# Guards against a-b.\n", ""),
        ("t.py::test_x", "def f(incident_id: str): ...  # a-b\n", ""),
        ("t.py:2", "x\n# lesson: a-b\n", ""),
        ("t.py:3", "x\n# lesson: a-b\n", "ends at line 2"),
        ("t.py", "# a-b-c and xa-b\n", "does not mention"),
        ("t.py", '"""a-b, and incident_id: c-d."""\n', "t.py:1 cites c-d"),
        ("t.py", "# a-b; see also lesson c-d.\n", "t.py:1 cites c-d"),
        ("gone.py", "", "does not exist"),
        ("none", "", "names no file"),
        ("LESSONS.md", "", "not a file that can guard"),
        ("doctrine:Section-4", "## Section 4\n### 4.1\nSee a-b.\n", ""),
        ("doctrine:Section-10.4", "## 10.4 Rule\n## 10.5\na-b\n", "does not mention"),
        ("doctrine:Section-1", "## 10.4 Rule\na-b\n", "no such section"),
    ],
)
def test_a_shipped_guard_must_exist_and_link_back(forge, project, guard, content, said):
    (project / ("FORGE-DOCTRINE.md" if "doctrine" in guard else "t.py")).write_text(content)
    log_incident("a-b", "T", guard=guard, guard_status="shipped")
    found = findings(forge, LINKS)
    assert said in found if said else found == ""


def test_a_guard_whose_lesson_is_gone_is_found(forge, git, project):
    log_incident("a-b", "T")
    (project / "old.js").write_text("// lesson: a-b\n// lesson: c-d\n// Lesson: always flush\n")
    (nested := project / "other").mkdir()
    log_incident("e-f", "T", file=nested / "LESSONS.md")
    (nested / "its-own.js").write_text("// lesson: e-f\n")
    assert findings(forge, LINKS) == "old.js:2 cites c-d, which is not in the ledger"


def test_users_commands_run_at_their_severity(forge, project, ledger):
    ledger.write_text("")
    register(
        project,
        {"id": "fine", "severity": "error", "command": ["test", "-f", "eval.json"]},
        {"id": "soft", "severity": "warning", "command": "echo why; exit 4"},
    )
    soft = forge("check")
    assert (soft.code, "exited 4" in soft.out, "why" in soft.out) == (0, True, True)
    register(
        project,
        {"id": "slow", "severity": "error", "command": "sleep 60", "timeout_seconds": 0.05},
        {"id": "gone", "severity": "error", "command": ["./no-such-program"]},
    )
    hard = forge("check", "--json")
    assert (hard.code, hard.json["errors"]) == (1, 2)


@pytest.mark.parametrize(
    ("document", "said"),
    [
        ({"version": 2, "checks": []}, "Upgrade Forge"),
        ({"version": "1", "checks": []}, 'version is "1"'),
        ([], 'list named "checks"'),
        ({"checks": [{"id": ORPHANS, "severty": "error"}]}, 'Did you mean "severity"'),
        ({"checks": [{"id": ORPHANS, "severity": "fatal"}]}, "severity is 'fatal'"),
        ({"checks": [{"id": "lessons-orphans"}]}, f"Did you mean {ORPHANS}"),
        ({"checks": [{"id": ORPHANS}, {"id": ORPHANS}]}, "twice"),
    ],
)
def test_a_mistake_in_eval_json_is_named(forge, project, document, said):
    (project / "eval.json").write_text(json.dumps(document))
    refused = forge("check")
    assert (refused.code, said in refused.err) == (2, True)


def test_a_missing_ledger_does_not_pass_in_silence(forge):
    assert "does not exist" in forge("check").out
    assert forge("check", "--file", "typo.md").code == 2
