"""Typed events, and the version of the rules."""

import json
from pathlib import Path

import pytest

from forge.errors import BadInput
from forge.timeline.events import Blind, Submitted
from forge.timeline.file import Timeline
from forge.timeline.terms import RULES_VERSION
from forge.verdict.grade import grade_run
from forge.verdict.rules import VERSIONS
from tests.verdict.timelines import timeline

STORED = sorted(Path(__file__).parents[1].glob("stored/v*/**/timeline.jsonl"))


def written(tmp_path, events):
    (path := tmp_path / "timeline.jsonl").write_text(
        "".join(json.dumps(it) + "\n" for it in events)
    )
    return Timeline(path)


@pytest.mark.parametrize("stored", STORED, ids=lambda it: it.parent.name)
def test_stored_events_are_the_same_when_written_and_read_again(stored, tmp_path):
    again = Timeline(tmp_path / "again")
    for event in (events := Timeline(stored).read()):
        again.append(event)
    assert [it.model_dump() for it in again.read()] == [it.model_dump() for it in events]


def test_every_version_of_the_rules_is_kept_and_has_a_sample():
    sampled = {Timeline(it).opening().terms.rules_version for it in STORED}
    assert sampled == set(VERSIONS) == set(range(1, RULES_VERSION + 1))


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
