"""No child process gets the secrets that were given to Forge."""

# lesson: child-inherits-keys

import ast
import re
from pathlib import Path

import forge

STARTS = re.compile(r"subprocess\.(run|Popen|call|check_\w+)|.*create_subprocess_\w+|os\.system")
ALL_OF_IT = re.compile(r"os\.environ(?![.\[]| if )|os\.environ\.(items|copy)\(\)")
# Scripts that Forge starts with an environment of their own, and `forge` itself.
EXEMPT = ("stack/sandbox/bridge.py", "stack/sandbox/relay.py", "dashboard/actions.py")


def calls():
    package = Path(forge.__file__).parent
    for path in package.rglob("*.py"):
        if (name := str(path.relative_to(package))) not in EXEMPT:
            nodes = ast.walk(ast.parse(path.read_text()))
            yield from ((f"{name}:{it.lineno}", it) for it in nodes if isinstance(it, ast.Call))


def test_every_child_is_given_an_environment_that_is_not_all_of_forges():
    starts, careless = 0, []
    for place, call in calls():
        called = ast.unparse(call.func)
        if STARTS.fullmatch(called):
            starts += 1
            # An unnamed keyword is **options.
            careless += [place] * all(it.arg not in ("env", None) for it in call.keywords)
        if STARTS.fullmatch(called) or called == "Launch":
            careless += [place] * bool(ALL_OF_IT.search(ast.unparse(call)))
    assert starts > 10 and careless == []
