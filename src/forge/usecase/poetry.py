"""Dependencies as Poetry, Pipenv and uv write them in tables, turned into pip's lines."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

MARKERS = ("sys_platform", "platform_system", "platform_machine", "os_name", "python_version")


def specifier(written: str) -> str:
    """Of several alternatives, any version will do: the lock file has the one that is meant."""
    if "|" in written:
        return ""
    parts = re.findall(r"(\^|~=|~|[<>=!]=*)?\s*v?([\w.*+!-]+)", written)
    return ",".join(_clause(sign, version) for sign, version in parts if version != "*")


def _clause(sign: str, version: str) -> str:
    if sign not in ("^", "~"):
        return f"{sign if sign.strip('=') or len(sign) > 1 else '=='}{version}"
    numbers = [int(it) for it in re.findall(r"\d+", re.split(r"[^\d.]", version)[0])] or [0]
    nonzero = (at for at, it in enumerate(numbers) if it)
    at = next(nonzero, len(numbers) - 1) if sign == "^" else min(1, len(numbers) - 1)
    return f">={version},<{'.'.join(map(str, [*numbers[:at], numbers[at] + 1]))}"


def lines(table: Mapping[str, Any]) -> Iterator[str]:
    for name, given in table.items():
        for it in given if isinstance(given, list) else [given]:
            keys = it if isinstance(it, dict) else {"version": it}
            if name != "python" and not keys.get("optional"):
                yield line(name, keys)


def line(name: str, keys: Mapping[str, Any]) -> str:
    extras = f"[{','.join(keys['extras'])}]" if keys.get("extras") else ""
    if path := keys.get("path"):
        return f"{path if path.startswith(('.', '/')) else f'./{path}'}{extras}"
    place = keys.get("url") or keys.get("file")
    if repository := keys.get("git"):
        revision = next(filter(None, map(keys.get, ("rev", "ref", "tag", "branch"))), None)
        place = "git+" + repository.removeprefix("git+") + f"@{revision}" * bool(revision)
        place += f"#subdirectory={keys['subdirectory']}" if "subdirectory" in keys else ""
    wanted = f" @ {place}" if place else specifier(keys.get("version", ""))
    markers = " and ".join(f"({it})" for it in _markers(keys))
    return f"{name}{extras}{wanted}" + f" ; {markers}" * bool(markers)


def _markers(keys: Mapping[str, Any]) -> Iterator[str]:
    yield from filter(None, [keys.get("markers")])
    yield from (f"{name} {keys[name]}" for name in MARKERS if name in keys)
    if "platform" in keys:
        yield f"sys_platform == '{keys['platform']}'"
    for sign, version in re.findall(r"([<>=!~]+)([^,]+)", specifier(keys.get("python", ""))):
        yield f"python_{'full_' * (version.count('.') > 1)}version {sign} '{version}'"
