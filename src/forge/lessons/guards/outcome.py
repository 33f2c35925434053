"""Whether a test that exits non-zero ran and failed, by what its runner printed."""

import re

# The test never started.
_NOT_LOADED = r"""(?x)
    \b(?:ImportError|ModuleNotFoundError|SyntaxError|LoadError|ERR_MODULE_NOT_FOUND)\b(?=[:\])])
    | errors?\ during\ collection | ERROR\ at\ setup\ of | no\ tests\ ran | Ran\ 0\ tests
    | file\ or\ directory\ not\ found | Cannot\ find\ module | No\ tests?\ (?:files\ )?found
    | Test\ suite\ failed\ to\ run | Failed\ Suites | \[(?:build|setup)\ failed\]
    | could\ not\ compile | COMPILATION\ ERROR | Compilation\ failed
    | error\ occurred\ while\ loading
"""
# The old code lacks a name. That is its own fault, unless it is the guard that asks for the name.
_LACKED = r"""(?x)
    (?:(?<!'NoneType'\ object\ )has\ no\ attribute | does\ not\ have\ the\ attribute
    | unexpected\ keyword\ argument | undefined\ method(?!.*\ for\ nil) | uninitialized\ constant
    | has\ no\ exported\ member | undefined: | unrecognized\ arguments: | No\ such\ option:?
    | can't\ open\ file | No\ such\ file\ or\ directory:)\ [`'"]?(?:\S*/)?([\w.-]*\w)
    | \b(\w++)(?:\(\)\ takes\ .{1,40}\ positional
    | ['\)]?\ is\ not\ (?:a\ function|a\ constructor|defined))
"""
_ASSERTED = (
    r"(?m)\bAssertionError\b(?!\))|^E +(?:assert |Failed: )|^\s*--- FAIL|\bexpect\(received\)"
)


def why_untested(output: str, guard: str, lesson: str) -> str | None:
    """The line which shows that the guard did not get as far as testing anything, if one does.

    `guard` is its text, and `lesson` the lesson's: one may be about that very ImportError.
    """
    output = re.sub(r"\x1b\[[\d;]*m", "", output)
    if re.search(_ASSERTED, output):
        return None
    unloaded = list(re.finditer(_NOT_LOADED, output))
    if any(it[0] in lesson for it in unloaded):
        unloaded = []
    asked = (
        it
        for it in re.finditer(_LACKED, output)
        if re.search(rf"(?<!\w){re.escape(it[1] or it[2])}(?!\w)", guard)
    )
    if not (found := next(iter(unloaded), None) or next(asked, None)):
        return None
    start = output.rfind("\n", 0, found.start()) + 1
    return output[start:].partition("\n")[0].strip(" =!_")[:200]
