import os

import pytest


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """No test sees the developer's models, keys, notifications or skills."""
    for name in list(os.environ):
        if name.startswith(("FORGE_", "MOONSHOT_", "OPENAI_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("FORGE_HOME", str(tmp_path))
    return tmp_path
