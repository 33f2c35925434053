"""Print every prompt that Forge would change or flag, in a folder of projects.

.venv/bin/python benchmarks/prompt_projects.py FOLDER

A project is a folder with lore.md or lore.json, and shots.csv, shots.json or shots.jsonl. It uses
FORGE_MODEL if that is set, and writes nothing in FOLDER.

A shot with the optional column `bench_look` (dark, tinted or soft) is audited with a picture that
has that look, to see whether Forge would "mend" it. Of any other, only the prompt is audited.
"""

import os
import shutil
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

from auditor import SPOILED

from forge.assets import ContinuityAuditor, load_shots
from forge.assets.renderers.sketch import draw
from forge.errors import ForgeError

LOOKS = {"dark": "brightness x 0.2", "tinted": "40% magenta", "soft": "blur of 4 px"}


def outcomes(project):
    (lore,) = (it for it in project.glob("lore.*") if it.name in ("lore.md", "lore.json"))
    (listed,) = project.glob("shots.*")
    auditor = ContinuityAuditor(lore, vision=None, identity=False)
    for shot in load_shots(listed):
        columns, picture = dict(shot.columns), None
        if look := columns.pop("bench_look", None):
            SPOILED[LOOKS[look]](draw("", 1)[0]).save(picture := project / "look.png")
        shot = replace(shot, columns=columns)
        try:
            canon = auditor.canon(shot.prompt, shot.characters, shot.overrides, shot.columns)
        except ForgeError as error:
            yield "refused", shot, [str(error)]
            continue
        seen = auditor.inspect(picture, shot.prompt, canon)
        if (fix := seen.audit.remediation_prompt) and fix != shot.prompt:
            yield "changed", shot, [seen.audit.mismatch_report, f"Now: {fix}"]
        elif seen.findings:
            yield "flagged", shot, [seen.audit.mismatch_report]
        else:
            yield "left alone" if canon.facts else "left alone, with no fact to check", shot, []


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    counts = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FORGE_HOME"] = scratch
        copy = shutil.copytree(sys.argv[1], Path(scratch, "projects"))
        for project in sorted({it.parent for it in copy.rglob("shots.*")}):
            try:
                for outcome, shot, said in outcomes(project):
                    counts[outcome] += 1
                    if said:
                        print(f"{outcome}: {project.name}/{shot.shot_id}: {shot.prompt}")
                        print(*(f"    {it}" for it in said), sep="\n")
            except ForgeError as error:
                counts["projects refused"] += 1
                print(f"refused: {project.name}: {error}")
    print(
        f"changed: {counts.pop('changed', 0)}", *(f"{k}: {n}" for k, n in counts.items()), sep=", "
    )


if __name__ == "__main__":
    main()
