import json
import signal
import sys
from contextlib import ExitStack
from typing import NamedTuple

import pytest

from forge.assets import ContinuityAuditor, RemediationLoop
from forge.cli.main import main
from tests.assets.studio import LORE, Recording
from tests.model.isolation import own_home  # noqa: F401
from tests.model.server import serving


@pytest.fixture
def serve():
    with ExitStack() as servers:
        yield lambda script: servers.enter_context(serving(script))


@pytest.fixture
def configure(serve, monkeypatch):
    """Name stand-in models in the environment, as a user would; returns the last one's server."""

    def configure(*, vision=None, model=None):
        monkeypatch.setenv("FORGE_MODEL_RETRIES", "0")
        for variable, script in (("FORGE_VISION_MODEL", vision), ("FORGE_MODEL", model)):
            if script:
                server = serve(script)
                monkeypatch.setenv(variable, "stand-in")
                monkeypatch.setenv(f"{variable}_URL", server.url)
        return server

    return configure


@pytest.fixture
def new_loop(tmp_path):
    def new_loop(renderer=None, out="out", lore=LORE, **limits):
        auditor = ContinuityAuditor(lore, min_confidence=limits.pop("min_confidence", None))
        return RemediationLoop(auditor, renderer or Recording(), tmp_path / out, **limits)

    return new_loop


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def forge(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def forge(*words):
        monkeypatch.setattr(sys, "argv", ["forge", *map(str, words)])
        with pytest.raises(SystemExit) as exit:
            main()
        return Ran(exit.value.code, *capsys.readouterr())

    return forge
