"""Generated edits: they parse, keep a file's ways, and fail the share that they aim at."""

import shutil
import subprocess
import sys

import pytest

from forge.authoring.generate.candidate import Edit, edited
from forge.authoring.generate.code.additions import ADDITIONS, Aim
from forge.authoring.generate.code.features import feature_of
from forge.authoring.generate.code.innocents import innocents
from forge.authoring.generate.code.slips import slips
from forge.authoring.generate.code.source import Source, within
from forge.authoring.generate.code.tracing import Place, Tracer

PYTHON = '''\
"""Prices, in é."""
from __future__ import annotations

import os
from json import dumps

RATE = 3


# Doubles it.
def price(count: int, name="x"):
    """In cents."""
    total = count * RATE
    if total > 1000 and name:
        os.getpid()
    return dumps(total)
'''
JAVASCRIPT = """\
const RATE = 3

async function price(count, name) {
  const total = count * RATE
  if (total > 1000 && name) {
    process.cwd()
  }
  return String(total)
}
"""
CALL_PYTHON = """
def attempt(count):
    try:
        return price(count, "ab" * (count % 2 + 1))
    except Exception:
        return None
print(sum(attempt(it % 10) != str(3 * (it % 10)) for it in range(100)))
"""
CALL_JAVASCRIPT = """
;(async () => {
  let bad = 0
  for (let it = 0; it < 100; it++)
    bad += (await price(it % 10, 'ab').catch(() => null)) !== String(3 * (it % 10))
  console.log(bad)
})()
"""
FILES = {
    "plain.py": PYTHON,
    "windows.py": PYTHON.replace("\n", "\r\n"),
    "tabs.py": PYTHON.replace("    ", "\t"),
    "plain.js": JAVASCRIPT,
}
VALUES = sorted(it % 10 for it in range(100))


def changed(source, edits):
    return edited({source.file: source.text}, edits)[source.file]


def run(file, text):
    """How many of 100 calls go wrong, and what was logged."""
    if file.endswith(".js") and not shutil.which("node"):
        pytest.skip("needs Node")
    command = [sys.executable, "-c", text + CALL_PYTHON]
    command = command if file.endswith(".py") else ["node", "-e", text + CALL_JAVASCRIPT]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return int(done.stdout.splitlines()[-1]), done.stderr


@pytest.mark.parametrize("file", FILES)
def test_each_addition_fails_some_calls_and_keeps_the_formatting(file):
    source, failed = Source(file, FILES[file]), []
    (function,) = source.functions
    place = Place(function, function.statements[0], "api", 1, {"count": VALUES})
    for addition in ADDITIONS:
        text = changed(source, addition.made(place, "count", Aim(0.4, VALUES, 20), 0.001).edits)
        assert text.count("\r\n") == text.count("\n") * (file == "windows.py")
        assert file != "tabs.py" or "\n " not in text
        assert file != "plain.js" or (";" not in text and "\n       " not in text)
        failed.append(run(file, text)[0])
    # The fourth only makes calls wait. The sixth lets 12 through in a second.
    assert failed == [40, 40, 40, 0, 40, 88, 50, 35]


@pytest.mark.parametrize("file", FILES)
def test_innocent_commits_change_no_answer(file):
    source = Source(file, FILES[file])
    changes = list(innocents(source.functions[0]))
    assert {it.message.split()[0] for it in changes} >= {"Note", "Name", "Rename"}
    assert [run(file, changed(source, it.edits))[0] for it in changes[2:]] == [0] * len(changes[2:])


@pytest.mark.parametrize("file", [*FILES, "typed.ts"])
def test_each_slip_still_parses(file):
    source = Source(file, FILES.get(file) or JAVASCRIPT.replace("count,", "count: number,"))
    made = list(slips(source.functions[0]))
    assert {"`>` became `>=`", "1000 became 500"} <= {it.what for it in made}
    for text in (changed(source, it.edits) for it in made):
        assert text != source.text
        assert "ERROR" not in {it.kind() for it in within(Source(file, text).root)}


@pytest.mark.parametrize("file", ["plain.py", "plain.js"])
def test_a_trace_gives_the_values_on_which_two_visits_agree(file):
    tracer = Tracer([source := Source(file, FILES[file])])
    failed, log = run(file, changed(source, tracer.edits))
    first, second = tracer.places(50, {"api.2.log": log}, {"api.log": log.replace(":27", ":28")})
    assert (failed, first.service, first.calls) == (0, "api", 2)
    assert first.values["count"] == VALUES
    assert ("total" in second.values) == file.endswith(".py")


def test_a_feature_goes_with_its_route_and_its_export_and_nothing_else():
    free, sold = (f"function {it}(id) {{\n  return id;\n}}\n\n" for it in ("free", "sold"))
    texts = {
        "seats.js": free + sold + "module.exports = { free, sold };\n",
        "server.js": 'const seats = require("./seats");\n\n'
        'app.get("/free", (req) => {\n  return seats.free(1);\n});\n\n'
        'app.get("/sold", (req) => {\n  return other.free(1);\n});\n',
    }
    sources = [Source(*it) for it in texts.items()]
    feature = feature_of(sources[0].functions[0], sources)
    left = edited(texts, feature.edits)
    assert feature.message == "Add GET /free"
    assert left["seats.js"].strip() == (
        "function sold(id) {\n  return id;\n}\n\nmodule.exports = { sold };"
    )
    assert "/free" not in left["server.js"] and "other.free" in left["server.js"]


def test_an_edit_inside_text_that_is_taken_out_is_passed_over():
    edits = [Edit("a", 2, 2, "X"), Edit("a", 1, 4), Edit("a", 1, 1, "Y"), Edit("a", 4, 5, "Z")]
    assert edited({"a": "012345", "b": ""}, edits) == {"a": "0YZ5"}
