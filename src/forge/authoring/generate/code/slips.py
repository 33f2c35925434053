"""Changes to one piece of a function: a condition, a bound, a call or a query."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ast_grep_py import SgNode

from forge.authoring.generate.candidate import Edit
from forge.authoring.generate.code.source import FUNCTIONS, Function, statements_in, within

OPERATORS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "and": "or", "&&": "||", "+": "-"}
IN_QUERIES = (
    (r"\bDESC\b", "ASC"),
    (r"\bLIMIT \d\d+", "LIMIT 5"),
    (r" AND [\w.]+ IS (NOT )?NULL", ""),
    (r"\bLEFT JOIN\b", "JOIN"),
    (r" FOR UPDATE( SKIP LOCKED)?", ""),
)
# Parts of a chain of calls, without which the rest still runs.
OPTIONAL = re.compile(r"(?i)where|filter.*|order_?by|limit|desc|distinct|strip|trim|(to)?lower.*")
TIME_OUT = re.compile(r"(?i)\w*timeout\w*\s*[=:]")


class Slip(NamedTuple):
    edits: tuple[Edit, ...]
    # Such as "a call is gone".
    what: str


def slips(function: Function) -> Iterator[Slip]:
    source = function.source
    for node in (it for statement in function.statements for it in within(statement)):
        owner = next(it for it in node.ancestors() if it.kind() in FUNCTIONS)
        if owner == function.node or len(statements_in(owner.field("body") or owner)) < 2:
            yield from (Slip((source.replacing(node, new),), what) for new, what in _for(node))
            yield from (Slip((source.without(node),), what) for what in _removals(node))
    if source.is_python and not function.is_async and function.top == function.node:
        cached = *source.importing("functools"), source.before(function.node, "@functools.cache")
        yield Slip(cached, "its answers are cached for ever")


def _for(node: SgNode) -> Iterator[tuple[str, str]]:
    kind, text, parent = node.kind(), node.text(), node.parent()
    if text in OPERATORS and parent and parent.kind().endswith(("operator", "binary_expression")):
        yield OPERATORS[text], f"`{text}` became `{OPERATORS[text]}`"
    elif kind in ("integer", "number") and text.isdecimal() and not 200 <= int(text) < 600:
        new = int(text) // 2 if int(text) > 3 else int(text) + 1
        yield str(new), f"{text} became {new}"
    elif kind in ("string_content", "string_fragment"):
        for pattern, instead in IN_QUERIES:
            if found := re.search(pattern, text):
                what = f"a query has lost `{found[0].strip()}`"
                yield re.sub(pattern, instead, text, count=1), what
    elif kind == "await_expression" and parent and parent.kind() == "expression_statement":
        yield text.removeprefix("await").lstrip(), "a call is no longer awaited"
    elif kind in ("call", "call_expression") and (called := node.field("function")):
        on, method = called.field("object"), called.field("attribute") or called.field("property")
        if on and method and OPTIONAL.fullmatch(method.text()):
            yield on.text(), f"a call to `{method.text()}` is gone"


def _removals(node: SgNode) -> Iterator[str]:
    parent = node.parent()
    if node.kind() in ("keyword_argument", "pair") and TIME_OUT.match(node.text()):
        yield "a call has lost its time-out"
    is_one_of_several = parent and len(statements_in(parent)) > 1
    called = re.match(r"(?:await )?([\w.]+)\(", node.text())
    if node.kind() == "expression_statement" and is_one_of_several and called:
        yield f"the call to `{called[1]}` is gone"
