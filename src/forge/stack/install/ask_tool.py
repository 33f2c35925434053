"""A script, run by the Python that Poetry, PDM or Pipenv is installed in.

It prints what that tool makes of the project in the current folder, as `projects.Listing` holds it.
Their own `export` commands lose each package's index, refuse a stale lock, or run the project's
plugins. This builds nothing, and asks no index.
"""

import json
import os
import re
import sys
from importlib import import_module
from pathlib import Path
from typing import Any


def poetry(wanted: re.Pattern[str]) -> dict[str, Any]:
    project = import_module("poetry.factory").Factory().create_poetry(disable_plugins=True)
    root, locker = project.package, project.locker
    public = import_module("poetry.repositories.pypi_repository").PyPiRepository(disable_cache=True)
    urls = {it.name.lower(): it.authenticated_url for it in project.pool.all_repositories}
    named = root.dependency_group_names(True)
    groups = [it for it in named if it == "main" or wanted.fullmatch(it)]
    extras = list(filter(wanted.fullmatch, root.extras))
    asked = [it for name in groups for it in root.dependency_group(name).dependencies_for_locking]
    pins: list[Any] = [
        [it.name, "", "", urls[it.source_name.lower()], []] for it in asked if it.source_name
    ]
    marked = locker.locked_packages() if locker.is_locked_groups_and_markers() else {}
    for it in locker.locked_repository().packages:
        marker = marked[it].get_marker(groups) if marked else it.python_marker
        place = f"{it.source_type}+{it.source_url}@{it.source_resolved_reference}"
        if it.source_type in (None, "legacy"):
            place = it.source_url or public.url
        pins.append([it.name, it.version.text, str(marker), place, [f["hash"] for f in it.files]])
    return {
        "asked": [
            it.to_pep_508(False)
            for it in asked
            if not it.is_optional() or {*it.in_extras} & {*extras}
        ],
        "pins": pins,
        "indexes": [urls[it.name.lower()] for it in project.pool.repositories],
        "logins": list(urls.values()),
        "python": [str(it) for it in root.python_constraint.flatten() if not it.is_any()],
        "lock": [] if locker.is_locked() and locker.is_fresh() else ["lock"],
        "install": [
            "install",
            "--no-root",
            "--compile",
            *(f"--with{'out' * (it not in groups)}={it}" for it in named),
            *(f"--extras={it}" for it in extras),
        ],
    }


def pdm(wanted: re.Pattern[str]) -> dict[str, Any]:
    project = import_module("pdm.core").Core().create_project(Path.cwd())
    choose = import_module("pdm.utils").filtered_sources
    urls = {it.name: it.url_with_credentials.secret for it in project.sources}
    locked = project.lockfile.exists()
    named = project.lockfile.groups if locked and project.lockfile.groups else project.iter_groups()
    groups = [f"--group={it}" for it in named if wanted.fullmatch(it)]
    # Read whole, since PDM would build a project whose dependencies are dynamic.
    tables = project.pyproject.dev_dependencies
    asked = [it for name in filter(wanted.fullmatch, tables) for it in tables[name]]
    parse = import_module("pdm.models.requirements").parse_line
    listed = [*asked, *project.pyproject.metadata.get("dependencies", ())]
    found = [(parse(it), None) for it in listed]
    found += (
        (it.candidate.req, it.candidate) for it in project.get_locked_repository().packages.values()
    )
    pins = []
    for line, it in found:
        sources = choose(project.sources, line.key)
        place = urls[sources[0].name] if len(sources) == 1 else ""
        place = place if line.is_named else f"direct+{line.url}@{getattr(line, 'revision', '')}"
        hashes: list[str] = [file["hash"] for file in it.hashes] if it else []
        pins.append(
            [line.key or "", it.version if it else "", str(line.marker or ""), place, hashes]
        )
    fresh = locked and project.is_lockfile_hash_match()
    return {
        "asked": list(map(str, asked)),
        "pins": pins,
        "indexes": [urls[it.name] for it in project.sources if not it.exclude_packages],
        "logins": list(urls.values()),
        "lock": [] if fresh else ["lock", "--update-reuse", "--skip=:all", *groups * (not locked)],
        "install": ["sync", "--no-self", "--skip=:all", "--fail-fast", *(groups or ["--prod"])],
    }


def pipenv(_: re.Pattern[str]) -> dict[str, Any]:
    project = import_module("pipenv.project").Project()
    line = import_module("pipenv.utils.dependencies").requirement_from_pipfile
    urls = {it["name"]: os.path.expandvars(it["url"]) for it in project.sources.pipfile_sources()}
    asked = {**project.pipfile.dev_packages, **project.pipfile.packages}
    lock = project.lockfile.as_dict() if (locked := Path("Pipfile.lock").exists()) else {}
    # Pipenv installs from the lock's own list of indexes.
    listed = lock.get("_meta", {}).get("sources", ())
    by_lock = urls | {it["name"]: os.path.expandvars(it["url"]) for it in listed}
    pins = []
    for table in (asked, lock.get("develop", {}), lock.get("default", {})):
        for name, it in ((name, it) for name, it in table.items() if isinstance(it, dict)):
            version = it.get("version", "").lstrip("=") * (table is not asked)
            direct = [
                f"{key}+{it[key]}@{it.get('ref')}" for key in ("git", "path", "file") if key in it
            ]
            index, known = it.get("index", ""), urls if table is asked else by_lock
            place = direct[0] if direct else known.get(index, index)
            pins.append([name, version, it.get("markers", ""), place, it.get("hashes", [])])
    fresh = locked and project.lockfile.hash() == project.pipfile.calculate_hash()
    return {
        "asked": [line(name, it) for name, it in asked.items()],
        "pins": pins,
        "indexes": list(urls.values())[:1],
        "logins": list(urls.values()),
        "lock": [] if fresh else ["upgrade", "--lock-only"] if locked else ["lock"],
        "install": ["sync", "--dev"],
    }


if __name__ == "__main__":
    try:
        listing = {it.__name__: it for it in (poetry, pdm, pipenv)}[sys.argv[1]](
            re.compile(sys.argv[2])
        )
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}")
    sys.stdout.write(f"\n{json.dumps(listing)}")
