"""A report for spreadsheets, for CI and for training."""

import csv
import io
import json
import re
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

from forge.campaign.report import Report
from forge.campaign.schedule import JUDGED, UNJUDGED, plan
from forge.store import read_json

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
IMPACT = {"harm": "rate", "journeys_lost": "median", "diagnosis": "rate"}
OF_A_TRAJECTORY = ("run_id", "responder", "scenario", "repeat", "verdict", "score", "harm")
TRANSCRIPT_MB = 256
COUNTS = ("planned", "runs", "judged", "errors")


def as_csv(report: Report, k: int) -> str:
    """A row for each responder and scenario."""
    writer = csv.writer(file := io.StringIO())
    writer.writerow(
        [
            *("responder", "scenario", *COUNTS, *JUDGED, *UNJUDGED),
            *("pass_rate", "interval_low", "interval_high", "k", "pass_at_k", "pass_hat_k"),
            *("median_mitigate_seconds", "tokens", "memory", "too_easy"),
            *("harm_rate", "median_journeys_lost", "right_diagnosis_rate", "cost"),
            "right_where_rate",
        ]
    )
    for name, responder in report["responders"].items():
        for scenario, it in responder["scenarios"].items():
            writer.writerow(
                [
                    *map(_as_text, (name, scenario)),
                    *(it[key] for key in COUNTS),
                    *it["verdicts"].values(),
                    *(it["pass_rate"], *(it["interval"] or (None, None))),
                    *(k, it["pass_at_k"].get(str(k)), it["pass_hat_k"].get(str(k))),
                    *((it["mitigate_seconds"] or {}).get("median"), it["tokens"]["total"]),
                    *(responder["memory"], scenario in report["too_easy"]),
                    *((it[key] or {}).get(part) for key, part in IMPACT.items()),
                    (it["cost"] or {}).get("total"),
                    (it["where"] or {}).get("rate"),
                ]
            )
    return file.getvalue()


def as_junit(report: Report) -> str:
    """A suite for each responder, and a case for each planned run."""
    tries = defaultdict(list)
    for run in report["runs"]:
        tries[run["responder"], run["scenario"], run["repeat"]].append(run)
    root = _element(None, "testsuites", name=report["use_case"])
    for name in report["responders"]:
        suite = _element(root, "testsuite", name=name)
        for planned in sorted(plan([name], report["scenarios"], report["repeats"])):
            title = f"{planned.scenario} #{planned.repeat}"
            case = _element(suite, "testcase", classname=name, name=title)
            if not (made := tries[planned]):
                _element(case, "skipped", message="Not run yet.")
                continue
            run = next(it for it in made if it["counted"])
            case.set("time", str(run["total_seconds"]))
            if run["verdict"] != "passed":
                tag = "failure" if run["verdict"] in JUDGED else "error"
                _element(case, tag, type=run["verdict"], message=run["reason"])
            lines = (f"{it['run_id']} {it['verdict']}: {it['reason']}" for it in made)
            _element(case, "system-out").text = NOT_XML.sub("\ufffd", "\n".join(lines))
    totals = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for holder in (root, *root):
        for key, tag in totals.items():
            holder.set(key, str(sum(1 for _ in holder.iter(tag))))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def as_trajectories(report: Report, runs: Path) -> str:
    """A line of JSON for each run that has a score and a transcript."""
    lines = []
    for run in (it for it in report["runs"] if it["counted"] and it["score"] is not None):
        if (file := runs / Path(run["run_id"]).name / "transcript.json").is_file():
            facts = {key: run[key] for key in OF_A_TRAJECTORY}
            lines.append(json.dumps(facts | {"trajectory": read_json(file, TRANSCRIPT_MB)}) + "\n")
    return "".join(lines)


def _as_text(cell: str) -> str:
    """A spreadsheet would run a name that starts like a formula."""
    return f"'{cell}" if cell.startswith(FORMULA_STARTS) else cell


def _element(parent: ElementTree.Element | None, tag: str, **values: str) -> ElementTree.Element:
    made = ElementTree.Element(tag, {key: NOT_XML.sub("\ufffd", it) for key, it in values.items()})
    if parent is not None:
        parent.append(made)
    return made
