import pytest

from tests.watch.production import UNHEARD, Production


@pytest.fixture(scope="session")
def started(tmp_path_factory, installed):
    with Production(tmp_path_factory.mktemp("production")) as production:
        yield production


@pytest.fixture
def production(started):
    started.alerts.configure(UNHEARD)
    started.alerts.lift()
    started.reset()
    return started
