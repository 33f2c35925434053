"""What a revision's source says of the requests that it takes."""

import os
import re
from contextlib import suppress

from forge.behaviour.probing.routes import Declared, in_source
from forge.behaviour.probing.variants import PAGING
from forge.stack.git.repository import GitFailed
from forge.stack.runtimes.runtime import Release

MOST_FILES, MOST_BYTES, MOST_ROUTES = 200, 1 << 19, 400
CODE = ("py", "js", "mjs", "cjs", "ts", "go", "rb", "java", "kt", "php", "rs", "cs", "ex")
NOT_SERVED = re.compile(
    r"(?i)(^|/)(tests?|spec|docs?|node_modules|static|public|vendor|migrations|examples?)/"
    r"|(^|/)test|[._](test|spec|min)\."
)
LIKELY = re.compile(r"(?i)route|url|view|api|controller|handler|server|app|web")


def declared_in(release: Release) -> tuple[list[Declared], frozenset[str]]:
    """Its routes, and the names for paging that it knows."""
    repository, commit, listed = release.repository, release.commit, b""
    with suppress(GitFailed):
        listed = repository.git("grep", "-IlzE", """["'`]/|path\\(""", commit)
    files = (os.fsdecode(it).partition(":")[2] for it in listed.split(b"\0") if it)
    own = [it for it in files if it.rpartition(".")[2] in CODE and not NOT_SERVED.search(it)]
    routes, words = list[Declared](), set[str]()
    for file in sorted(own, key=lambda it: not LIKELY.search(it))[:MOST_FILES]:
        text = repository.read(commit, file)[:MOST_BYTES].decode(errors="replace")
        routes += in_source(file, text)
        words |= {it for it in PAGING if re.search(rf"""["'.]{it}\b""", text)}
    return sorted(routes, key=lambda it: not it.routed)[:MOST_ROUTES], frozenset(words)
