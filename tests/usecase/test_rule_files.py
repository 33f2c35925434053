"""Rule files as teams have them, and PromQL as either Prometheus takes it."""

import json

import pytest

from forge.errors import BadInput
from forge.faults.injection import load_use_case
from forge.stack.monitor.rule_file import check_rules
from forge.usecase.rules.files import read_rules
from forge.usecase.rules.promql import portable
from tests.driver import edit

GROUP = {"name": "a", "labels": {"team": "x"}, "rules": [{"alert": "A", "expr": "up == 0"}]}
OTHER = {"name": "b", "partial_response_strategy": "warn", "rules": [{"record": "b", "expr": 1}]}
RESOURCE = {"kind": "PrometheusRule", "spec": {"groups": [GROUP, OTHER, {"name": "empty"}]}}
FILES = {
    "several documents": [{"groups": [GROUP]}, None, {"groups": [OTHER]}, {}],
    "among other objects": [{"kind": "Service", "spec": {}}, RESOURCE],
    "a list from kubectl": [{"kind": "List", "items": [RESOURCE, {"kind": "PrometheusRule"}]}],
}


@pytest.mark.parametrize("documents", FILES.values(), ids=FILES)
def test_each_form_gives_the_same_rules_and_promtool_takes_them(shop, installed, documents):
    (shop / "rules.yml").write_text("".join(f"---\n{json.dumps(it)}\n" for it in documents))
    use_case = load_use_case(str(shop))
    assert [(it.name, it.labels) for it in use_case.rules] == [("A", {"team": "x"}), ("b", {})]
    assert check_rules(use_case) == []


def test_objects_with_no_rules_are_named(tmp_path):
    (tmp_path / "rules.yml").write_text("kind: Deployment\n")
    with pytest.raises(BadInput, match="none is a PrometheusRule"):
        read_rules(tmp_path / "rules.yml")


def test_an_alert_can_be_left_out_by_name(shop):
    edit(shop / "stack.toml", "[monitor]\n", '[monitor]\nalerts = ["!Stock*", "!EdgeNoise"]\n')
    assert [rule.name for rule in load_use_case(str(shop)).rules] == ["ShopLatencyHigh"]


@pytest.mark.parametrize(
    ("written", "loaded"),
    [
        ('a_bucket{le="1.0"}', r'a_bucket{le=~"1(\\.0)?"}'),
        ('a_bucket{le!="5",b="5"}', r'a_bucket{le!~"5(\\.0)?",b="5"}'),
        ('a{le="1.048576e+06"}', r'a{le=~"1048576(\\.0)?|1\\.048576e\\+0?6"}'),
        ('sum by ("a.b") ({"c.d", "e.f"="g.h"})', 'sum by (a_b) (c_d{e_f="g.h"})'),
        ("rate(a[300]) > 1m # why [5m]", "rate(a[5m]) > 60"),
    ],
)
def test_what_the_versions_read_differently_is_rewritten(written, loaded):
    assert portable(written) == loaded


@pytest.mark.parametrize(
    "expr",
    [
        r'a{le="0.5",b=~"\\d+#\"",c=~`\Q.\E`,d!=' "'e'}",
        "max_over_time(rate(a[1s500ms] offset 1w)[1h:30s] offset -5m @ end())",
        "a / on (b) group_left (c) d > bool -1 unless ignoring () topk without (e) (3, -f ^ 2)",
        'holt_winters(a[5m], 0.1, 0.1) + count_values("b", {__name__=~"c.*"}) < Inf',
    ],
)
def test_all_else_stays_as_it_was(expr):
    assert portable(expr) == expr
