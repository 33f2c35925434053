import re

import pytest
from jinja2 import UndefinedError

from forge import __version__, pages


def test_a_page_is_one_file_that_may_fetch_nothing():
    page = pages.render("base.html")
    assert "default-src 'none'" in page
    assert "--accent" in page
    assert __version__ in page
    assert not re.search(r"https?://|<script|@import", page)


def test_a_missing_value_is_an_error_and_not_a_gap():
    with pytest.raises(UndefinedError, match="name"):
        pages.render("assets/contact-sheet.html")
