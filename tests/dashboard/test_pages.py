import html
import json
import re
import shutil
from pathlib import Path

import pytest

from forge.dashboard import charts, views
from forge.dashboard.charts import run_chart
from forge.errors import BadInput
from forge.faults.injection import load_use_case
from forge.incident.record import summarise
from forge.incident.run import Run
from forge.lessons import log_incident
from forge.pages import text
from forge.remediation import Skill, SkillRegistry
from forge.remediation.skill import dump_skill
from forge.timeline.events import Submitted
from forge.usecase.locate import locate
from tests.campaign.made_up import change_json, command, write_campaign, write_run
from tests.dashboard.furnish import HOSTILE, furnish, write_findings
from tests.verdict.timelines import READY, alert, event, timeline, typed


def run_ids(page):
    return re.findall(r'href="/runs/([\w-]+)', page)


def test_empty_pages_say_what_to_do(dashboard):
    for path, advice in {
        "/": "bookshelf",
        "/runs": "forge e2e bookshelf",
        "/campaigns": "forge campaign run",
        "/alerts": "forge scenario generate",
        "/lessons": "forge lessons log",
        "/skills": "forge skills forget",
        "/review": "Nothing waits",
    }.items():
        assert advice in dashboard.page(path)


def test_strangers_text_stays_text_and_nothing_is_fetched(dashboard, tmp_path):
    for path in furnish(tmp_path):
        page = dashboard.page(path)
        assert html.escape(HOSTILE) in page, path
        assert not re.search(r'<img|<script>|(href|src)="(?!/|#|data:,)', page), path
        assert "default-src 'none';" in page and "script-src" not in page


def test_a_runs_page_marks_its_story_and_gives_what_was_measured(dashboard, tmp_path):
    run = write_run(tmp_path / "runs")
    page = dashboard.page(f"/runs/{run.id}")
    for label in ("fault", "page", "deploy", "clear", "sustained window"):
        assert f">{label}</text>" in page
    assert all(check.detail in page for check in run.record().checks)


def test_a_failed_run_has_no_clear_and_a_changed_record_is_called_out(dashboard, tmp_path):
    run = write_run(tmp_path / "runs", "failed")
    page = dashboard.page(f"/runs/{run.id}")
    assert ">closest span<" in page and ">clear<" not in page and "does not match" not in page
    change_json(run.record_path, verdict="passed")
    assert "does not match its timeline" in dashboard.page(f"/runs/{run.id}")


def test_runs_that_are_open_or_damaged_hide_no_others(dashboard, tmp_path):
    good, open_run, damaged = (write_run(tmp_path / "runs") for _ in range(3))
    open_run.record_path.unlink()
    damaged.record_path.write_text("{")
    page = dashboard.page("/runs")
    assert run_ids(page) == [damaged.id, open_run.id, good.id]
    assert "unreadable" in page and "has not ended" in dashboard.page(f"/runs/{open_run.id}")
    assert "not valid JSON" in dashboard.page(f"/runs/{damaged.id}")


def test_a_page_of_runs_reads_only_its_own_and_only_once(dashboard, tmp_path, monkeypatch):
    first = write_run(tmp_path / "runs", "failed", scenario="needle")
    model = write_run(tmp_path / "runs")
    for number in range(400):
        (folder := tmp_path / f"runs/20270101-{number:06}-abcdef").mkdir()
        shutil.copy(model.record_path, folder)
    read, original = [], Run.record
    monkeypatch.setattr(Run, "record", lambda run: read.append(run) or original(run))

    page = dashboard.page("/runs")
    assert (len(run_ids(page)), len(read)) == (50, 51) and "402 in all" in page
    older = html.unescape(re.search(r'rel="next" href="([^"]+)', page)[1])
    assert run_ids(dashboard.page(older))[0] == "20270101-000349-abcdef"
    page = dashboard.page("/runs?verdict=failed")
    assert run_ids(page) == [first.id] and "1 of 402 matches" in page
    assert run_ids(dashboard.page("/runs?q=Shop+needle")) == [first.id]
    assert len(read) == 402


def test_a_campaign_leads_to_its_runs(dashboard, tmp_path):
    folder = write_campaign(tmp_path / "out", {"a": {"x": "p f"}})
    assert "1 of 2 passed" in dashboard.page("/campaigns")
    link = re.search(r'href="(/runs/[^"]+)', dashboard.page(f"/campaigns/{folder.id}"))[1]
    assert "Checks" in dashboard.page(link)
    shutil.rmtree(folder.path)
    assert dashboard.ask("GET", link).status == 404


def test_lessons_that_are_due_are_counted_on_the_first_page(dashboard, tmp_path):
    furnish(tmp_path, "plain")
    assert "guard due: seen 2 times" in (page := dashboard.page("/lessons"))
    assert "tests/test_cache.py" in page
    assert "Guards due: 1" in (page := dashboard.page("/")) and "Waiting for review: 3" in page


def test_a_broken_use_case_hides_no_other(dashboard, shop):
    (shop / "stack.toml").write_text("[")
    assert "not valid TOML" in (page := dashboard.page("/")) and "latency-cache-stampede" in page


def test_report_writes_the_same_page_as_one_file(dashboard, tmp_path):
    (run,) = (path for path in furnish(tmp_path) if path.startswith("/runs/"))
    _, said = command("report", run.removeprefix("/runs/"))
    assert said.strip() == f"{tmp_path}{run}/report.html"
    page = (tmp_path / said.strip()).read_text()
    assert not re.search(r'<script|<nav|(href|src)="(?!data:,)', page)
    assert page.partition("<main")[2] == dashboard.page(run).partition("<main")[2]
    with pytest.raises(BadInput, match="There is no run"):
        command("report", "20260101")


def test_report_finds_a_campaigns_run_by_its_id(tmp_path):
    (run,) = write_campaign(tmp_path / "out", {"a": {"x": "p"}}).all_runs()
    command("report", run.id, "--out", tmp_path / "postmortem.html")
    assert run.id in (tmp_path / "postmortem.html").read_text()


def test_an_agents_minutes_do_not_flatten_the_chart():
    events = [it | {"t": it["t"] - 1980} if it["kind"] == "armed" else it for it in timeline()]
    chart = charts.run_chart(typed(events), summarise(typed(events), Path()))
    widths = {label: width for _, _, width, label in chart.bands}
    assert widths["sustained window"] > 40 and "33 min, squeezed" in widths


def test_a_dead_service_is_not_charted_as_a_fast_one():
    events = typed(timeline(journey=lambda t: (0.001, "refused")))
    latency, traffic, errors = (it[1] for it in charts.live_charts(events, 0.2, READY + 8))
    assert (latency, traffic, errors) == ("unknown", "20 journeys/s", "100.0%")
    assert charts.live_charts(events, 0.2, READY + 100) == []


def test_a_journey_that_a_stopped_load_left_is_no_spike():
    left = event(-20, "journeys", until=READY - 20, begun=[[READY - 20.01, 0]], ended=[])
    reports = [event(-21, "load", seed=0), left, event(0, "load", seed=0), *timeline()]
    (*_, latency), _, _ = charts.live_charts(typed(reports), 0.2, READY + 8)
    assert [label for _, label in latency.y.ticks] == ["10 ms", "100 ms"]


def test_journeys_that_are_still_waiting_do_not_count_as_right():
    events = typed(timeline(journey=lambda t: (2.5, "no answer within 2.5 s")))
    assert charts.live_charts(events, 0.2, READY + 8)[2][1] == "100.0%"
    assert charts.live_charts(events[:25], 0.2, READY + 2)[2][1] == "unknown"


@pytest.mark.parametrize(
    "name", ["transcript.json", "record.json", "judgement.json", "timeline.jsonl"]
)
@pytest.mark.parametrize("content", [b"{", b"[]", b'{"steps": 3, "judgement_version": 1}', b"\xff"])
def test_a_damaged_file_is_named_and_the_rest_of_its_run_is_shown(
    dashboard, tmp_path, name, content
):
    run = write_run(tmp_path / "runs")
    (run.folder / name).write_bytes(content)
    page = dashboard.page(f"/runs/{run.id}")
    assert re.search(rf'notice bad text">[^<]*{name}', page) and "users_served" in page


def test_stray_files_and_damaged_items_are_marked_alone(dashboard, tmp_path):
    paths = furnish(tmp_path, "plain")
    for name in (
        "runs/2026 notes.txt",
        "runs/x/record.json",
        "skills/notes.md",
        ".forge/review/x.json",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("Not Forge's.")
    next(tmp_path.glob("out/runs/*/record.json")).write_text("{")
    pages = {path: dashboard.page(path) for path in [*paths, "/campaigns"]}
    assert "This is not a run" in pages["/runs"] and "under way" not in pages["/runs"]
    assert "notes.md" in pages["/skills"] and "confidence" in pages["/skills"]
    assert "x.json" in pages["/review"] and "approval-1" in pages["/review"]
    assert all("is left out" in it for path, it in pages.items() if path.startswith("/campaigns"))


def test_verify_passes_over_the_damaged_runs_of_other_use_cases_only(tmp_path):
    own, other = write_run(runs := tmp_path / "runs"), write_run(runs, use_case_key="other")
    other.record_path.write_text("{")
    assert Run.latest(runs, "shop") == own and Run.latest(runs, "other") == other


def test_lessons_come_in_pages_and_can_be_searched(dashboard, tmp_path):
    entry = "## 2026-01-01T00:00:00Z [id-{0}] Title {0}\n\n- **incident_id:** id-{0}\n\n"
    (tmp_path / "LESSONS.md").write_text("".join(map(entry.format, range(120))))
    pages = [dashboard.page(f"/lessons?page={it}") for it in ("x", 2, 3)]
    assert [len(set(re.findall(r'id="(id-\d+)', it))) for it in ("".join(pages), pages[0])] == [
        120,
        50,
    ]
    assert "1 match" in (found := dashboard.page("/lessons?q=ID-77")) and "Title 77" in found


def test_an_analysis_keeps_the_characters_that_markdown_would_eat():
    typed = r"__init__.py, 2*3*4, ^\d+\.\d+$, _private_ and &amp;"
    assert (
        text.markdown(f"**Cause:** {typed}")
        == f"<p><strong>Cause:</strong> {html.escape(typed)}</p>\n"
    )


def test_a_diffs_lines_are_told_apart_by_its_hunks():
    patch = "--- a/x\n+++ b/x\n@@ -1,2 +1,2 @@\n--- note\n+++ more\n same\n--- a/y\n+++ b/y\n"
    assert [style for style, _ in text.diff_lines(patch)] == [
        *("file", "file", "plain", "bad", "good", "", "file", "file")
    ]


def test_a_slash_makes_out_a_folder(tmp_path):
    (run,) = write_campaign(tmp_path / "out", {"a": {"x": "p"}}).all_runs()
    command("report", run.id, "--out", f"{tmp_path}/new/")
    command("campaign", "report", tmp_path / "out", "--csv", f"{tmp_path}/new/csv/")
    assert (tmp_path / "new/report.html").is_file() and (tmp_path / "new/csv/report.csv").is_file()


def test_a_change_that_was_never_submitted_says_so(dashboard, tmp_path):
    run = write_run(tmp_path / "runs")
    (run.folder / "diff.patch").write_text("+mended\n")
    assert "Not submitted." in dashboard.page(f"/runs/{run.id}")
    run.timeline.append(Submitted(t=99, commit="abc", note=""))
    assert "Not submitted." not in dashboard.page(f"/runs/{run.id}")


def test_a_damaged_entry_calls_for_a_person_too(tmp_path, monkeypatch):
    monkeypatch.setenv("FORGE_HOME", str(tmp_path))
    (entry := tmp_path / ".forge/review/x.json").parent.mkdir(parents=True)
    entry.write_text("{")
    assert ("/review", "Waiting for review: 1") in list(views._calls_for_a_person())


def test_free_form_lessons_and_likely_repeats_are_shown(dashboard, tmp_path):
    (ledger := tmp_path / "LESSONS.md").write_text(
        "# Lessons\n\n- Never deploy <b>on</b> Friday.\n"
    )
    assert "Never deploy &lt;b&gt;on" in dashboard.page("/lessons?q=friday")
    for id in ("pool-leak", "pool-leaks"):
        log_incident(id, "The pool leaks", file=ledger)
    assert "forge lessons merge pool-leak pool-leaks" in dashboard.page("/lessons")


def test_a_skill_that_was_used_to_no_known_effect_says_so(dashboard):
    used = Skill.new("incident", "Restart", {"alert": "Slow"}, "x", {"unjudged": "last used"})
    SkillRegistry().path(used.id).parent.mkdir()
    SkillRegistry().path(used.id).write_bytes(dump_skill(used))
    assert "used, but nothing showed" in dashboard.page("/skills")


@pytest.mark.parametrize("words", ["failed", "alert_cleared", "the date"])
def test_runs_are_found_by_verdict_failed_check_and_date(dashboard, tmp_path, words):
    passed, failed = (write_run(tmp_path / "runs", it) for it in ("passed", "failed"))
    dated = words == "the date"
    page = dashboard.page(f"/runs?q={failed.record().started_at[:10] if dated else words}")
    assert (failed.id in page, passed.id in page) == (True, dated)


@pytest.mark.parametrize("damage", ["", "[]", "{}", '{"path": 3}', '{"campaign_version": 1}'])
@pytest.mark.parametrize("file", ["the note", "campaign.json", "a record"])
def test_a_damaged_campaign_hides_no_other(dashboard, tmp_path, file, damage):
    whole, bad = (write_campaign(tmp_path / it, {it: {"x": "p"}}) for it in ("whole", "bad"))
    note, record = tmp_path / f".forge/campaigns/{bad.id}.json", bad.all_runs()[0].record_path
    {"the note": note, "a record": record}.get(file, bad.manifest_path).write_text(damage)
    assert f"/campaigns/{whole.id}" in (page := dashboard.page("/campaigns"))
    assert "notice bad" in page and dashboard.page("/runs")


def test_the_chart_shows_another_alert_and_counts_from_the_page(tmp_path):
    made = timeline(alerts=lambda t: [alert("Errors")] * (t > 2), seconds=7)
    (run := write_run(tmp_path)).timeline.path.write_text(
        "".join(json.dumps(it) + "\n" for it in made)
    )
    chart = run_chart(events := run.timeline.read(), summarise(events, run.folder))
    assert "bad" in {tone for tone, *_ in dict(chart.strips)["others"]}
    assert "page at 0.0 s" in chart.label


def test_misses_are_kept_apart_by_use_case_and_old_ones_say_so(dashboard, shop):
    use_case = load_use_case(locate(str(shop)))
    write_findings(use_case.location.key, "One", "Two", stamp=use_case.hash_with([]))
    write_findings("shop-elsewhere")
    page = dashboard.page("/alerts")
    assert "2 missed" in page and "None of the faults" in page and "changed after" not in page
    (shop / "rules.yml").write_text((shop / "rules.yml").read_text() + "\n# Edited\n")
    assert "changed after seed 0" in dashboard.page("/alerts")
