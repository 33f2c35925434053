"""One word for one thing."""

import re
from collections import Counter
from pathlib import Path

import forge


def test_no_two_classes_share_a_name():
    sources = (path.read_text() for path in Path(forge.__file__).parent.rglob("*.py"))
    names = Counter(name for text in sources for name in re.findall(r"(?m)^class ([A-Z]\w+)", text))
    assert len(names) > 100 and [name for name, count in names.items() if count > 1] == []
