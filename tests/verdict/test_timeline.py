"""Typed events, and the version of the rules."""

import json
from pathlib import Path

import pytest

from forge.drill import verify_run
from forge.errors import BadInput
from forge.timeline.events import Blind, Submitted
from forge.timeline.file import Timeline
from forge.timeline.terms import RULES_VERSION
from forge.verdict import checks
from forge.verdict.grade import grade_run
from forge.verdict.observation import Measured
from tests.verdict.timelines import drill, timeline

STORED = sorted(Path(__file__).parents[1].glob("stored/v*/**/timeline.jsonl"))


def written(tmp_path, events):
    (path := tmp_path / "timeline.jsonl").write_text(
        "".join(json.dumps(it) + "\n" for it in events)
    )
    return Timeline(path)


@pytest.mark.parametrize("stored", STORED, ids=lambda it: it.parent.name)
def test_stored_events_are_written_again_byte_for_byte(stored, tmp_path):
    again = Timeline(tmp_path / "again")
    for event in Timeline(stored).read():
        again.append(event)
    assert again.path.read_bytes() == stored.read_bytes()


def test_a_new_check_leaves_stored_runs_as_they_were(monkeypatch):
    later = checks.CheckRule("another", lambda *_: Measured(False, "no"), since=RULES_VERSION + 1)
    monkeypatch.setattr(checks, "CHECKS", [*checks.CHECKS, later])
    assert {verify_run(it.parent).verdict for it in STORED} >= {"passed", "rejected"}
    events = drill(rules_version=later.since)
    assert "another" in [check.id for check in grade_run(events).failed_checks]


def test_a_run_under_later_rules_is_refused_by_name(tmp_path):
    events = timeline()
    events[0]["terms"]["rules_version"] = 99
    with pytest.raises(BadInput, match="rules_version 99"):
        written(tmp_path, events).read()


@pytest.mark.parametrize(
    "line", [{"t": 1, "kind": "sample"}, {"t": 1, "kind": "sampel"}, {"kind": "quiet"}, [], 7]
)
def test_a_line_that_is_no_event_is_blindness(tmp_path, line):
    *events, observed = timeline()
    found = written(tmp_path, [*events, line, observed]).read()
    assert isinstance(found[-2], Blind) and grade_run(found).verdict == "error"


def test_any_text_comes_back(tmp_path):
    file, note = written(tmp_path, timeline()), "caf\xe9 \udcff \0 \u2028\n"
    file.append(Submitted(commit="c", note=note))
    assert file.read()[-1].note == note
