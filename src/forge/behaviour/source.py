"""What a revision's source says of the requests that it takes."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from forge.behaviour.probing.routes import Declared, in_source
from forge.behaviour.probing.variants import PAGING
from forge.stack.git.command import GitFailed
from forge.stack.runtimes.runtime import Release

MOST_FILES, MOST_BYTES, MOST_ROUTES = 200, 1 << 19, 400
CODE = ("py", "js", "mjs", "cjs", "ts", "go", "rb", "java", "kt", "php", "rs", "cs", "ex")
SOURCES, MOST_WORDS = [f"*.{it}" for it in CODE], 12
QUOTED = """["'][A-Za-z0-9][A-Za-z0-9_.!@#+=-]{2,63}["']"""
NOT_SERVED = re.compile(
    r"(?i)(^|/)(tests?|spec|docs?|node_modules|static|public|vendor|migrations|examples?)/"
    r"|(^|/)test|[._](test|spec|min)\."
)
# query.page, args.get("page"), GET["page"], Query("page"), or { page, size } = req.query.
PARAMETER = re.compile(
    r"""\b(?:req(?:uest)?|ctx)\.query\??\.(\w++)(?!\()"""
    r"""|\b(?:args|GET|(?:\w*[qQ]uery|search)(?:_?[pP]arams?)?(?:\(\))?|params|qs)"""
    r"""(?:\.[gG]et\w*+)?[(\[]["':](\w++)["'\]]|\{([\w\s,]{,200}+)\} = [\w.]*query"""
)
# A mark or an extension that it looks for at the end of a text, or takes off.
ENDING = re.compile(
    r"""(?:replace|ends[wW]ith|removesuffix|rstrip)\(["']([+!*~@:,;=$-]|\.[a-z]{2,4})["']"""
)
MOST_ENDINGS = 4
HEADER = re.compile(r"""(?:[hH]eaders?(?:\.[gG]et)?|req\.get)[(\[]["']([A-Za-z][\w-]++)["']""")
TAKES_AWAY = "delete|del[ (]|remove|destroy|purge|prune|truncate|trim|drop|unlink|expire"
LIKELY = re.compile(r"(?i)route|url|view|api|controller|handler|server|app|web")


def code_in(release: Release, holding: str = "") -> Iterator[tuple[str, str]]:
    """The name and text of each file that serves users, and matches this pattern."""
    repository, commit, listed = release.repository, release.commit, b""
    with suppress(GitFailed):
        listed = repository.git("grep", "-IlzE", holding or ".", commit)
    files = (os.fsdecode(it).partition(":")[2] for it in listed.split(b"\0") if it)
    own = [it for it in files if it.rpartition(".")[2] in CODE and not NOT_SERVED.search(it)]
    for file in sorted(own, key=lambda it: not LIKELY.search(it))[:MOST_FILES]:
        if len(content := repository.read(commit, file)) <= MOST_BYTES:
            yield file, content.decode(errors="replace")


def new_words(release: Release, earlier: Release) -> list[str]:
    """The quoted words that only its code has. Those like a key or a header come first."""
    new = sorted(it[1:-1] for it in _only_in(release, earlier, QUOTED))
    return sorted(dict.fromkeys(new), key=str.isalpha)[:MOST_WORDS]


def may_delete_more(release: Release, earlier: Release) -> bool:
    """Whether a line that only it has speaks of taking something away."""
    return bool(_only_in(release, earlier, f".*({TAKES_AWAY}).*", "-i"))


def _only_in(release: Release, earlier: Release, pattern: str, *flags: str) -> set[str]:
    search = "--no-literal-pathspecs", "grep", *flags, "-IozE", pattern

    def found(own: Release) -> set[str]:
        listed = b""
        with suppress(GitFailed):
            listed = own.repository.git(*search, own.commit, "--", *SOURCES)
        lines = (it.partition("\0") for it in listed.decode(errors="replace").split("\n") if it)
        served = (it for at, _, it in lines if not NOT_SERVED.search(at.partition(":")[2]))
        return {it.replace("'", '"') for it in served}

    return found(release) - found(earlier)


def declared_in(release: Release) -> tuple[list[Declared], frozenset[str]]:
    """Its routes, and the names for paging and the endings that it knows."""
    routes, words, endings = list[Declared](), set[str](), Counter[str]()
    for file, text in code_in(release, """["'`]/|path\\("""):
        routes += in_source(file, text)
        words |= {it for it in PAGING if re.search(rf"""["'.]{it}\b""", text)}
        endings.update(ENDING.findall(text))
    words |= {it for it, _ in endings.most_common(MOST_ENDINGS)}
    return sorted(routes, key=lambda it: not it.routed)[:MOST_ROUTES], frozenset(words)


def inputs_in(release: Release) -> tuple[list[str], list[str]]:
    """The query parameters and the headers that it looks up, the commonest first."""
    parameters, headers = Counter[str](), Counter[str]()
    for _, text in code_in(release, "[qQ]uery|args|GET|[pP]arams|qs|[hH]eader|req\\.get"):
        parameters.update(parameters_in(text))
        headers.update(it.lower() for it in HEADER.findall(text))
    return [it for it, _ in parameters.most_common()], [it for it, _ in headers.most_common()]


def parameters_in(text: str) -> list[str]:
    return re.findall(r"\w+", " ".join(map(" ".join, PARAMETER.findall(text))))
