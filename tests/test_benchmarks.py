"""The bare script drives Forge's own parts by hand, so a change to them can leave it behind."""

import pytest

from benchmarks.bare import Bare
from forge.faults.injection import load_use_case


@pytest.mark.extended
def test_the_bare_script_fires_and_clears_the_alert(installed, tmp_path):
    script = Bare(load_use_case("bookshelf"), tmp_path)
    try:
        script.start()
        # Raises where the alert never fires, or never clears.
        script.incident()
        assert script._state() is None
    finally:
        script.stop()
