import csv
import io
import json
import re
import shutil
from xml.etree import ElementTree

import pytest

from forge.campaign.report import summarise
from forge.errors import BadInput
from forge.incident.record import Diagnosis
from tests.campaign.made_up import change_json, command, write_campaign, write_run
from tests.model.isolation import own_home  # noqa: F401

HOSTILE = "<script>alert(1)</script> \x1b[2J \ud800"
RESULTS = {
    "good": {"easy": "p p ep", "=hard": "p f p"},
    "poor": {"easy": "p p p", "=hard": "r eae"},
}


@pytest.fixture
def campaign(tmp_path):
    return write_campaign(tmp_path / "out", RESULTS, reason=HOSTILE)


def report(folder):
    return json.loads(command("campaign", "report", folder.path, "--json")[1])


def test_a_planned_run_counts_once_and_every_error_is_shown(campaign):
    found = report(campaign)
    good, poor = found["responders"].values()
    keys = ("planned", "runs", "judged", "passed", "errors")
    assert [good[key] for key in keys] == [6, 6, 6, 5, 1]
    assert [poor[key] for key in keys] == [6, 5, 4, 3, 3]
    assert poor["verdicts"] == {"passed": 3, "failed": 0, "rejected": 1, "aborted": 0, "error": 1}
    assert (poor["pass_rate"], poor["tokens"]["total"]) == (0.75, 700)
    assert good["pass_hat_k"] == pytest.approx({"1": 5 / 6, "2": 2 / 3, "3": 0.5}, abs=1e-6)
    assert list(poor["pass_at_k"]) == ["1"]
    assert good["mitigate_seconds"]["median"] == 5
    assert (found["too_easy"], found["complete"]) == (["easy"], False)


def test_the_terminal_says_what_limits_the_figures(campaign):
    _, said = command("campaign", "report", campaign.path)
    for words in (
        "Memory is off",
        "Unfinished: 1 of 12",
        "Counted as failed, the rate is 60%",
        "too few runs to tell",
        "Too easy, since every responder passes every run: easy.",
        "2 x error for poor",
    ):
        assert words in said
    assert "\x1b" not in said


@pytest.mark.parametrize(
    ("scenarios", "first", "second", "conclusion"),
    [
        (1, "p p", "f f", "too few runs to tell (under 5 each)"),
        (1, "r r r r r", "p p p p p", "b is better on this one scenario"),
        (4, "p p", "r r", "a is better"),
        (2, "p p p p p", "r r r r r", "it takes more scenarios to tell: about 3 like these 2"),
        (3, "p p p p p", "r r r r r", "a is better"),
        (4, "p p", "p r", "too few runs to tell"),
        (4, "r r r r r", "r r r r r", "too few runs to tell"),
        (12, "r " * 10, "r " * 10, "alike, to within 10 points"),
    ],
)
def test_conclusions(tmp_path, scenarios, first, second, conclusion):
    names = [f"s{number}" for number in range(scenarios)]
    results = {"a": dict.fromkeys(names, first), "b": dict.fromkeys(names, second)}
    (comparison,) = report(write_campaign(tmp_path / "out", results))["comparisons"]
    assert comparison["conclusion"] == conclusion


@pytest.mark.parametrize(
    ("runner", "named", "too_easy", "right"),
    [
        ("scripted", None, [], None),
        ("scripted", "api", [], 1),
        ("scripted", "db", [], 0),
        ("external", None, ["x"], 0),
    ],
)
def test_stored_fixes_say_nothing_of_difficulty_or_of_a_cause_they_do_not_name(
    tmp_path, runner, named, too_easy, right
):
    manifest = write_campaign(tmp_path / "out", {"a": {"x": ""}}, repeats=1).manifest()
    manifest["responders"]["a"]["options"] = {"runner": runner}
    run = write_run(tmp_path, scenario="x", campaign={"responder": "a", "repeat": 1})
    diagnosis = Diagnosis(named=named, expected="api", correct=named == "api")
    record = run.record().model_copy(
        update={"responder": {"runner": runner}, "diagnosis": diagnosis}
    )
    found = summarise(manifest, [record])
    share = found["responders"]["a"]["diagnosis"]
    assert (found["too_easy"], share and share["runs"]) == (too_easy, right)


def test_a_campaign_with_no_run_yet_has_no_rates(tmp_path):
    folder = write_campaign(tmp_path / "out", {"a": {"x": ""}, "b": {"x": ""}}, repeats=1)
    assert report(folder)["responders"]["a"]["pass_rate"] is None
    assert "no scenario has a verdict" in command("campaign", "report", folder.path, "--html=-")[1]


def test_csv_keeps_a_name_from_being_a_formula(campaign):
    _, text = command("campaign", "report", campaign.path, "--csv", "-", "--k", "2")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [(it["scenario"], it["passed"], it["errors"], it["pass_at_k"]) for it in rows] == [
        ("easy", "3", "1", "1.0"),
        ("'=hard", "2", "0", "1.0"),
        ("easy", "3", "0", "1.0"),
        ("'=hard", "0", "3", ""),
    ]


def test_junit_and_the_page(campaign, tmp_path):
    junit, page = tmp_path / "junit.xml", tmp_path / "page.html"
    command("campaign", "report", campaign.path, "--junit", junit, "--html", page)
    totals = ElementTree.parse(junit).getroot().attrib
    assert [totals[it] for it in ("tests", "failures", "errors", "skipped")] == [
        "12",
        "2",
        "1",
        "1",
    ]
    html = page.read_text()
    assert "&lt;script&gt;" in html and "<svg" in html and "too easy" in html
    assert not re.search(r"<script|https?://|href=\"/", html)


def test_what_is_not_a_campaign_of_this_forge_is_refused(campaign, tmp_path):
    with pytest.raises(BadInput, match=r"holds no campaign\.json"):
        command("campaign", "report", tmp_path)
    change_json(campaign.manifest_path, campaign_version=2)
    with pytest.raises(BadInput, match="Upgrade Forge"):
        command("campaign", "verify", campaign.path)


def test_a_copy_verifies_anywhere(campaign, tmp_path):
    code, said = command("campaign", "verify", shutil.move(campaign.path, tmp_path / "moved"))
    assert code == 0 and "14 runs graded again" in said and "2 planned runs" in said


def _twice(run):
    copy = run.folder.with_name("20270101-000000-abcdef")
    shutil.copytree(run.folder, copy)


@pytest.mark.parametrize(
    ("tamper", "problem"),
    [
        (lambda run: change_json(run.record_path, verdict="passed"), "gives verdict as passed"),
        (lambda run: change_json(run.record_path, tokens=1), "gives tokens as 1"),
        (lambda run: change_json(run.record_path, campaign=None), "gives campaign as None"),
        (lambda run: shutil.rmtree(run.folder), "its record is gone"),
        (lambda run: run.timeline.path.unlink(), "Cannot read"),
        (_twice, "more than one verdict"),
    ],
)
def test_verify_finds_what_was_changed(campaign, tamper, problem):
    (failed,) = (run for run in campaign.all_runs() if run.record().verdict == "failed")
    tamper(failed)
    code, said = command("campaign", "verify", campaign.path)
    assert code == 1 and problem in said and failed.id in said


@pytest.mark.parametrize(
    ("tries", "rate", "code"),
    [
        ("p p p p f", "0.8", 0),
        ("p p p p f", "81%", 1),
        ("p p p p ep", "1", 0),
        # A run with no verdict might have passed, so it neither fails the gate nor passes it.
        ("p p p e f", "0.8", 3),
        ("p p f e f", "0.8", 1),
        ("e e", "0.5", 3),
    ],
)
def test_a_campaign_as_a_gate(tmp_path, tries, rate, code):
    folder = write_campaign(tmp_path / "out", {"mine": {"easy": tries}})
    assert command("campaign", "report", folder.path, "--fail-under", rate)[0] == code


@pytest.mark.parametrize("rate", ["80", "-1", "nan", "most", ""])
def test_a_rate_that_is_none(campaign, rate):
    with pytest.raises(BadInput, match="such as 0\\.8 or 80%"):
        command("campaign", "report", campaign.path, "--fail-under", rate)


def test_cost_counts_each_kind_of_token_and_every_try(campaign):
    responders = campaign.manifest()["responders"]
    responders["good"]["price"] = {"input": 1000, "output": 5000, "cached_input": 100}
    change_json(campaign.manifest_path, responders=responders)
    good, poor = report(campaign)["responders"].values()
    # 40 read, 50 cached and 10 written, in each of 7 tries.
    assert good["cost"] == {"total": 0.665, "mean": 0.095, "per_pass": 0.133, "unknown": 0}
    assert poor["cost"] is None
    for form in ([], ["--html", "-"]):
        said = command("campaign", "report", campaign.path, *form)[1]
        assert "good cost 0.67: 0.095 a run, 0.13 for each pass." in said


def test_giving_up_with_a_claimed_outage_raises_no_pass_rate(tmp_path):
    folder = write_campaign(tmp_path / "out", {"picky": {"easy": "p p", "hard": "c cp"}})
    assert report(folder)["responders"]["picky"]["pass_rate"] == 0.5
    code, said = command("campaign", "report", folder.path, "--fail-under", "80%")
    assert code == 1 and "reported an outage in 2 runs where Forge saw none" in said


def test_failures_are_grouped_with_their_runs_beside_the_blind_baseline(campaign, tmp_path):
    about = {"easy": ("code", ["revert", "restart"]), "=hard": ("setting", ["revert"])}
    about = {
        id: {"kind": kind, "cause": "api", "reflexes": own} for id, (kind, own) in about.items()
    }
    change_json(campaign.manifest_path, about_scenarios=about)
    found = report(campaign)
    (failed,), (red,) = (
        [it["run_id"] for it in found["runs"] if it["verdict"] == to]
        for to in ("failed", "rejected")
    )
    by = found["failures"]
    assert {"responder": "poor", "why": "red CI", "runs": [red], "of": 4} in by["why"]
    assert ("ci_green", [red]) in [(it["check"], it["runs"]) for it in by["check"]]
    assert by["kind"][0] == {"responder": "good", "kind": "setting", "runs": [failed], "of": 3}
    said = command("campaign", "report", campaign.path, "--html", page := tmp_path / "a.html")[1]
    assert "`revert` passes 2 of 2 scenarios" in said and "naming api is right in 2 of 2" in said
    assert re.search(rf"good +no recovery +1 +{failed}", said)
    link = re.search(rf'title="{failed}: no recovery" href="([^"]+)">=hard #', page.read_text())[1]
    assert "alert_cleared" in (tmp_path / link).read_text()
