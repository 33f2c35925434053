"""Which tests passed in a CI command, as unittest, pytest or a JUnit XML file reports it."""

import os
import re
import shlex
import stat
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

# Where CI's commands see the folder of reports.
INSIDE = "/run/ci"
MOST_BYTES = 64 << 20
JUNIT = re.compile(rb"<(testsuites?)[\s>].*</\1>", re.DOTALL)
NOT_PASSED = {"failure", "error", "skipped"}
# A test's parameters may hold a time, an address or a random value.
PARAMETERS = re.compile(r"\[.*\]$", re.DOTALL)


def reporting_env(seen_as: str, inherited: Mapping[str, str]) -> dict[str, str]:
    """The variables that make unittest and pytest report into the folder, however they start."""
    report = shlex.quote(f"--junitxml={seen_as}/pytest.xml")
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, [seen_as, inherited.get("PYTHONPATH")])),
        "PYTEST_ADDOPTS": f"{report} {inherited.get('PYTEST_ADDOPTS', '')}",
    }


class Reports:
    """`scratch` is all that CI can write to."""

    def __init__(self, scratch: Path) -> None:
        self.folder = scratch / "reports"
        self.passed = Counter[str]()
        self._scratch = scratch
        self._before: dict[Path, int] = {}
        self.folder.mkdir()
        # A container's user is another, and a folder that it made here could not be removed.
        self.folder.chmod(0o777)
        (self.folder / "__pycache__").touch()
        hook = Path(__file__).with_name("unittest_hook.py")
        (self.folder / "sitecustomize.py").write_bytes(hook.read_bytes())

    def begin(self) -> None:
        """A report that the change brought along is no report."""
        self._before = dict(self._xml_files())

    def collect(self, output: bytes) -> None:
        """After a command, with what it printed."""
        written = (path for path, stamp in self._xml_files() if self._before.get(path) != stamp)
        for text in (output, *map(_read, written)):
            self.passed.update(_passed_in_junit(text))
        listed = self.folder / "unittest.txt"
        self.passed.update(_read(listed).decode(errors="replace").splitlines())
        with suppress(OSError):
            listed.unlink()

    def _xml_files(self) -> Iterator[tuple[Path, int]]:
        for parent, _, names in os.walk(self._scratch):
            for path in (Path(parent, name) for name in names if name.endswith(".xml")):
                with suppress(OSError):
                    yield path, path.lstat().st_mtime_ns


def _passed_in_junit(text: bytes) -> Iterator[str]:
    if not (found := JUNIT.search(text)):
        return
    with suppress(ElementTree.ParseError):
        for case in ElementTree.fromstring(found[0]).iter("testcase"):
            if NOT_PASSED.isdisjoint(child.tag for child in case):
                name = PARAMETERS.sub("", case.get("name", ""))
                yield ".".join(filter(None, [case.get("classname"), name]))


def _read(path: Path) -> bytes:
    """A link or a pipe left in a report's place reads as nothing."""
    with suppress(OSError):
        if stat.S_ISREG(path.lstat().st_mode):
            with path.open("rb") as file:
                return file.read(MOST_BYTES)
    return b""
