"""`--where`, graded with no model."""

import pytest

from forge.verdict.places import right


@pytest.mark.parametrize(
    ("named", "expected", "correct"),
    [
        (["api/orders.py"], ["api/orders.py"], True),
        (["./api/orders.py:31"], ["api/orders.py"], True),
        (["/srv/app/api/orders.py::place"], ["api/orders.py"], True),
        (["orders.py"], ["api/orders.py"], True),
        (["api POOL_SIZE=1"], ["POOL_SIZE"], True),
        (["public.orders"], ["orders"], True),
        (["orders.status"], ["orders"], True),
        (["api→payments"], ["api -> payments"], True),
        (["orders", "0003.sql"], ["db/0003.sql or orders"], True),
        (["POOL_SIZE", "a.py"], ["a.py", "POOL_SIZE"], True),
        ([], ["a.py"], False),
        (["a.py"], ["a.py", "POOL_SIZE"], False),
        (["a.py", "b.py"], ["a.py"], False),
        (["b.py a.py"], ["a.py"], False),
        (["api"], ["api/orders.py"], False),
        (["api/orders.py"], ["orders"], False),
        (["worker/orders.py"], ["api/orders.py"], False),
        (["old_orders.py"], ["orders.py"], False),
        (["payments -> api"], ["api -> payments"], False),
    ],
)
def test_every_cause_and_nothing_else(named, expected, correct):
    assert right(named, expected) is correct
