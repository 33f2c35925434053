"""What the alerts miss, over every set that was generated under this home."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

from forge import pages
from forge.authoring.generate import findings
from forge.authoring.generate.findings import Findings
from forge.dashboard import stacks
from forge.errors import ForgeError
from forge.faults.injection import load_use_case


def render(query: Mapping[str, str]) -> str:
    sets, problems = defaultdict[str, list[Findings]](list), list[str]()
    for path in sorted(findings.folder().glob("*/*.json")):
        try:
            sets[path.parent.name].append(Findings.read(path))
        except ForgeError as error:
            problems.append(str(error))
    locations, about = stacks.locations(), {}
    for key, own in sets.items():
        made, outdated, location = 0, [], locations.get(key)
        with suppress(ForgeError, OSError):
            if use_case := location and load_use_case(location):
                made = sum(len(use_case.generated(it.seed)) for it in own)
                stamp = use_case.hash_with([])
                outdated = [it.seed for it in own if it.stamp != stamp]
        about[key] = {
            "name": own[0].use_case,
            "location": location,
            "made": made,
            "tried": made + sum(len(it.discarded) for it in own),
            "outdated": outdated,
        }
    groups = {
        key: findings.grouped(fault for it in own for fault in it.unalerted)
        for key, own in sets.items()
    }
    return pages.render(
        "unalerted.html", section="alerts", use_cases=groups, about=about, problems=problems
    )
