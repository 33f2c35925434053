import pytest

from tests.watch.production import Production


@pytest.fixture(scope="session")
def started(tmp_path_factory, installed):
    with Production(tmp_path_factory.mktemp("production")) as production:
        yield production


@pytest.fixture
def production(started):
    started.reset()
    return started
