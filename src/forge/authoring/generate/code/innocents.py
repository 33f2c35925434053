"""Commits that change nothing for users."""

import re
from collections.abc import Iterator

from forge.authoring.generate.candidate import Change
from forge.authoring.generate.code.source import Function, declared_by, within, words

NOTES = (
    ("Note a gap in the tests", "TODO: give {} a test of its own."),
    ("Leave a note on {}", "Keep {} cheap: it runs while a user waits."),
    ("Note what is left to do in {}", "TODO: time {}, and add it to the dashboard."),
)
# No keyword is longer, but for a few that nobody names a variable after.
SHORTEST_NAME = 6
# With any of these in a function, a name may mean more than its variable.
UNSAFE = re.compile(r"\b(global|nonlocal|locals|eval)\b|=\}")


def innocents(function: Function) -> Iterator[Change]:
    source, name, last = function.source, function.name, function.statements[-1]
    if function.is_callback:
        return
    for message, note in NOTES:
        comment = f"{'#' if source.is_python else '//'} {note.format(name)}"
        yield Change(message.format(name), (source.before(function.statements[0], comment),))
    if UNSAFE.search(text := function.node.text()):
        return
    returned = re.fullmatch(r"return (?!.*\byield\b)(.*\));?", last.text())
    if returned and "result" not in text:
        named = f"{'const ' * (not source.is_python)}result = {returned[1]}"
        ending = ";" * last.text().endswith(";")
        indent = source.styled("", "") + (source.indent(last) or "")
        edit = source.replacing(last, f"{named}{ending}{indent}return result{ending}")
        yield Change(f"Name what {name} returns, for the debugger", (edit,))
    for statement in function.statements:
        if not (old := declared_by(statement)) or old in function.parameters:
            continue
        is_own = source.is_python or statement.kind() == "lexical_declaration"
        parts = words(old).split()
        new = source.name(*parts[1:] or [words(name).rpartition(" ")[2], old])
        uses = [it for it in within(function.node) if it.is_leaf() and it.text() == old]
        parents = [(it, it.parent()) for it in uses]
        plain = all(
            it.kind() == "identifier" and by and it != by.field("attribute")
            and by.kind() != "keyword_argument"
            for it, by in parents
        )  # fmt: skip
        is_free = not re.search(rf"\b{new}\b", source.text) and len(new) > SHORTEST_NAME
        if is_own and plain and is_free:
            edits = tuple(source.replacing(it, new) for it in uses)
            yield Change(f"Rename {old} in {name}", edits)
