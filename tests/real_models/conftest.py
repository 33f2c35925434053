import subprocess
from pathlib import Path

import pytest

from tests.model.isolation import own_home  # noqa: F401

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def models_url():
    python = HERE.parents[1] / ".venv-models" / "bin" / "python"
    if not python.exists():
        pytest.fail("There is no .venv-models. Run these tests with `make test-models`.")
    with subprocess.Popen([python, HERE / "serve.py"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            assert url, "The models did not load; the reason is in the captured standard error."
            yield url
        finally:
            server.kill()
