"""A function with all that uses it, so that a commit can bring it, and cannot be taken back."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import PurePosixPath

from ast_grep_py import SgNode

from forge.authoring.generate.candidate import Change, Edit
from forge.authoring.generate.code.source import (
    IMPORT,
    Function,
    Source,
    declared_by,
    end,
    start,
    statements_in,
    within,
    words,
)

MOST_PIECES, MOST_LINES = 10, 200
# A member of one of these can go without the rest.
LISTS = {
    *("object", "object_pattern", "array", "list", "dictionary"),
    *("named_imports", "export_clause", "import_from_statement"),
}
ROUTE = re.compile(r"""\.(get|post|put|patch|delete|route)\(\s*["'](/[^"']*)""")


def feature_of(function: Function, sources: Sequence[Source]) -> Change | None:
    """Its edits take the feature out. None where too much would go."""
    pending, edits, lines, routes = [(function.source, function.top)], list[Edit](), 0, []
    while pending:
        source, top = pending.pop(0)
        if (edit := source.without(top)) in edits:
            continue
        edits.append(edit)
        lines += top.text().count("\n") + 1
        routes += ROUTE.findall(top.text())[:1]
        if len(edits) > MOST_PIECES or lines > MOST_LINES:
            return None
        for user, own, mention in _mentions(source, top, sources):
            if member := _member(user, own, mention):
                edits.append(user.without(member))
            else:
                pending.append((user, own))
    named = (f"{verb.upper()} {path}".removeprefix("ROUTE ") for verb, path in routes if path[1:])
    what = next(named, declared_by(function.top) or function.name)
    return Change(f"Add {what}", tuple(dict.fromkeys(edits)))


def _mentions(
    source: Source, top: SgNode, sources: Sequence[Source]
) -> Iterator[tuple[Source, SgNode, SgNode]]:
    """Each with its file and its statement there. By name, so there may be too many."""
    if not (name := declared_by(top)):
        return
    module = set(words(PurePosixPath(source.file).stem).split())
    for user in (it for it in sources if name in it.text and it.is_python == source.is_python):
        tops = [it for it in statements_in(user.root) if name in it.text()]
        imports = (words(it.text()).split() for it in tops if IMPORT.match(it.text()))
        is_bound = user is source or any(module.intersection(it) for it in imports)
        for own in (it for it in tops if not (user is source and start(it) == start(top))):
            for it in within(own):
                if it.kind().endswith(("identifier", "_pattern")) and it.text() == name:
                    parent = it.parent()
                    on = parent.field("object") if parent else None
                    if on and on != it:
                        if words(on.text()).rpartition(" ")[2] in module:
                            yield user, own, it
                    elif is_bound:
                        yield user, own, it


def _member(source: Source, top: SgNode, mention: SgNode) -> SgNode | None:
    """Outside any function: the entry in a table, or in a list of imports or exports."""
    chain = [mention, *mention.ancestors()]
    inside = (it for it in source.functions if start(it.node) <= start(mention) < end(it.node))
    if next(inside, None):
        return None
    for node, parent in pairwise(chain):
        least = 3 if parent.kind() == "import_from_statement" else 1
        if parent.kind() in LISTS and len(statements_in(parent)) >= least and node != top:
            return node
    return None
