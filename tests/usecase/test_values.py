"""Placeholders, the order of starts, and what is read out of rules."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forge.usecase import placeholders
from forge.usecase.order import waves
from forge.usecase.rules.files import read_rules
from forge.usecase.rules.reading import RuleSet
from forge.usecase.schema import Service

RULES = """
groups:
  - name: api
    rules:
      - record: errors:rate
        expr: rate(errors_total{job="api"}[2m])
      - alert: Errors
        expr: max_over_time(errors:rate[1m]) > 1
        for: 1m30s
        keep_firing_for: 10s
"""


@pytest.mark.parametrize(
    ("written", "filled"),
    [
        ("{host:db}:{port:db}", "h:1"),
        ("{env:A}", "{port:db}"),
        ("${HOME} {{port}} {} {print $1}", "${HOME} {port} {} {print $1}"),
        ('{"a": 1}', '{"a": 1}'),
    ],
)
def test_fill(written, filled):
    values = {"host:db": "h", "port:db": "1", "env:A": "{port:db}"}
    assert placeholders.fill(written, values) == filled


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["{", "}", "$", "port", "env:A", " "])).map("".join))
def test_escaped_text_is_filled_as_itself(text):
    assert placeholders.fill(placeholders.escape(text), {}) == text


def test_services_start_after_what_they_need_and_the_workspace_s_last():
    def service(*needs, own=False):
        return Service(ready="tcp", depends_on=list(needs), third_party=not own)

    services = {
        "proxy": service("api"),
        "api": service(own=True),
        "pooler": service("db"),
        "db": service(),
        "cache": service(),
    }
    assert waves(services, services) == [["db", "cache"], ["pooler"], ["api"], ["proxy"]]
    assert waves(services, ["proxy", "db"]) == [["db"], ["proxy"]]


def test_an_alert_is_followed_through_recording_rules(tmp_path):
    (tmp_path / "rules.yml").write_text(RULES)
    rules = RuleSet(read_rules(tmp_path / "rules.yml"))
    assert rules.selectors("Errors") == ['errors_total{job="api"}']
    assert (rules.lingers(alert := rules.alerts()[0]), alert.waits()) == (190, 90)
