"""One parsed file: its functions, and edits that look like the rest of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from ast_grep_py import SgNode, SgRoot

from forge.authoring.generate.candidate import Edit

# By suffix, as the parser names them.
LANGUAGES = {".py": "python", ".ts": "typescript"} | dict.fromkeys(
    (".js", ".mjs", ".cjs"), "javascript"
)
FUNCTIONS = {
    *("function_definition", "function_declaration", "function_expression"),
    *("arrow_function", "method_definition"),
}
IMPORT = re.compile(r"import\b|from \S+ import\b|(?:const|let|var) [^=]+= *require\(")
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")


def words(name: str) -> str:
    return " ".join(WORD.findall(name)).lower()


def within(node: SgNode) -> Iterator[SgNode]:
    """With itself, in the order of the text."""
    pending = [node]
    while pending:
        yield (it := pending.pop())
        pending += reversed(it.children())


def start(node: SgNode) -> int:
    return node.range().start.index


def end(node: SgNode) -> int:
    return node.range().end.index


def statements_in(node: SgNode) -> list[SgNode]:
    return [it for it in node.children() if it.is_named() and it.kind() != "comment"]


def declared_by(statement: SgNode) -> str | None:
    """The one name that it defines or assigns."""
    node: SgNode | None = statement
    while node and not (name := node.field("name") or node.field("left")):
        inner = node.field("definition") or node.field("declaration")
        wraps = node.kind().endswith(("expression_statement", "_declaration"))
        node = inner or (next(iter(statements_in(node)), None) if wraps else None)
    is_plain = node and name and name.kind() == "identifier" and "binary" not in node.kind()
    return name.text() if is_plain and name else None


class Source:
    def __init__(self, file: str, text: str) -> None:
        self.file, self.text = file, text
        self.language = LANGUAGES[PurePosixPath(file).suffix]
        self.is_python = self.language == "python"
        self.root = SgRoot(text, self.language).root()

    @cached_property
    def functions(self) -> list["Function"]:
        """Those with a body of their own lines."""
        own = (
            Function(self, it, top)
            for top in statements_in(self.root)
            for it in within(top)
            if it.kind() in FUNCTIONS
        )
        return [it for it in own if it.statements]

    def name(self, *parts: str) -> str:
        """For a variable."""
        first, *rest = words(" ".join(parts)).split() or ["value"]
        return "_".join([first, *rest]) if self.is_python else first + "".join(map(str.title, rest))

    def indent(self, node: SgNode) -> str | None:
        """None where it does not begin its line."""
        before = self.text[self._line_start(start(node)) : start(node)]
        return None if before.strip() else before

    def replacing(self, node: SgNode, text: str) -> Edit:
        return Edit(self.file, start(node), end(node), text)

    def before(self, statement: SgNode, code: str) -> Edit:
        at = self._above_comments(statement)
        return Edit(self.file, at, at, self.styled(code, self.indent(statement) or ""))

    def after(self, statement: SgNode, code: str) -> Edit:
        at = self._line_end(end(statement))
        return Edit(self.file, at, at, self.styled(code, self.indent(statement) or ""))

    def at_the_top(self, code: str) -> Edit:
        """After the imports and constants."""
        first = self.functions[0].top
        if not (above := [it for it in statements_in(self.root) if end(it) <= start(first)]):
            return self.before(first, f"{code}\n")
        return self.after(above[-1], "\n" * bool(IMPORT.match(above[-1].text())) + code)

    def importing(self, module: str) -> list[Edit]:
        """For Python, in its place in the alphabet."""
        tops = statements_in(self.root)
        imports = [it for it in tops if IMPORT.match(it.text()) and "__future__" not in it.text()]
        if (line := f"import {module}") in (it.text() for it in imports):
            return []
        later = (it for it in imports if it.text() > line or it.text().startswith("from"))
        if place := next(later, None):
            earlier = imports[: imports.index(place)][-1:]
            return [self.after(earlier[0], line) if earlier else self.before(place, line)]
        return [self.after(imports[-1], line) if imports else self.at_the_top(line)]

    def without(self, node: SgNode) -> Edit:
        """A statement goes with its comments and blank lines, and a member with its comma."""
        after = node.next()
        last = end(after) if after and after.text() in (",", ";") else end(node)
        if (
            self.indent(node) is None
            or self.text[last : self._line_end(last)].strip()[:1] not in "#/"
        ):
            if last == end(node) and (comma := node.prev()) and comma.text() == ",":
                return Edit(self.file, start(comma), last)
            return Edit(self.file, start(node), last + self.text.startswith(" ", last))
        above = self.text[: self._above_comments(node)].rstrip()
        first = self._line_end(len(above)) if above else 0
        return Edit(self.file, min(first, start(node)), self._line_end(last))

    def styled(self, code: str, indent: str = "") -> str:
        """Code with four spaces, double quotes and semicolons, as this file would have it."""
        if self.text.count("'") > self.text.count('"') and "'" not in code:
            code = code.replace('"', "'")
        if not self.is_python and not re.search(r"(?m);\s*$", self.text):
            code = re.sub(r"(?m);$", "", code)
        lines = (
            re.sub(r"^ +", lambda it: self._step * (len(it[0]) // 4), it) for it in code.split("\n")
        )
        ending = "\r\n" if "\r\n" in self.text else "\n"
        return "".join(f"{indent * bool(it)}{it}{ending}" for it in lines)

    @cached_property
    def _step(self) -> str:
        return min((self.indent(it.statements[0]) or "    " for it in self.functions), key=len)

    def _above_comments(self, node: SgNode) -> int:
        while (
            (above := node.prev()) and above.kind() == "comment" and self.indent(above) is not None
        ):
            if self.text.count("\n", end(above), start(node)) > 1:
                break
            node = above
        return self._line_start(start(node))

    def _line_start(self, at: int) -> int:
        return self.text.rfind("\n", 0, at) + 1

    def _line_end(self, at: int) -> int:
        return self.text.find("\n", at) + 1 or len(self.text)


@dataclass(frozen=True, eq=False)
class Function:
    source: Source
    node: SgNode
    # The file's statement that it lies in.
    top: SgNode

    @cached_property
    def statements(self) -> list[SgNode]:
        """Those that code can be put before."""
        body = self.node.field("body")
        own = statements_in(body) if body and body.kind().endswith("block") else []
        own = [it for it in own if not it.text().startswith(('"', "'"))]
        return own if all(self.source.indent(it) for it in own) else []

    @cached_property
    def name(self) -> str:
        """A handler that has none is known by its path."""
        parent = self.node.parent()
        assert parent
        named = self.node.field("name") or parent.field("name") or parent.field("key")
        path = (it.text() for it in parent.children() if it.kind() == "string")
        own = named.text() if named else next(path, PurePosixPath(self.source.file).stem)
        return own.strip("\"'")

    @property
    def is_callback(self) -> bool:
        parent = self.node.parent()
        return bool(
            parent and parent.kind() == "arguments" and parent.parent() != self.top.child(0)
        )

    @property
    def parameters(self) -> list[str]:
        listed = self.node.field("parameters") or self.node.field("parameter")
        texts = (it.text() for it in statements_in(listed) or [listed]) if listed else ()
        names = (found[0] for it in texts if (found := re.match(r"[A-Za-z]\w*", it)))
        return [it for it in names if it not in ("self", "cls", "this")]

    @property
    def is_async(self) -> bool:
        return self.node.text().startswith("async")

    @property
    def span(self) -> Edit:
        return self.source.replacing(self.node, "")

    def __str__(self) -> str:
        return f"`{self.name}` in {self.source.file}"
