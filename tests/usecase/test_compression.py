import json
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forge.errors import BadInput
from forge.faults.injection import load_use_case
from forge.stack.install import programs
from forge.stack.monitor import rule_file
from forge.usecase.rules.compression import Pace, compress
from forge.usecase.rules.files import Rule
from forge.usecase.rules.lint import lint
from forge.usecase.rules.promql import write_duration
from tests.driver import edit

AUTO = Pace("auto", 0.25, 20)
SHARE = "sum(rate(errors_total[{0}])) / sum(rate(requests_total[{0}]))"


def rule(expr, name="A", **written):
    return Rule(name, ":" in name, expr, written.pop("labels", {}), Path("a.yml"), "g", written)


def test_a_usual_production_rule_takes_seconds():
    (made,) = compress([rule(f"{SHARE.format('5m')} > 0.05", **{"for": "10m"})], AUTO)
    assert made.expr == f"{SHARE.format('2s')} > 0.05" and made.document()["for"] == "4s"


def test_a_rule_that_is_quick_already_stays():
    (made,) = compress([rule(f"{SHARE.format('2s')} > 0.0001", **{"for": "500ms"})], AUTO)
    assert not made.compressed


@pytest.mark.parametrize(
    "expr",
    [
        "a:5m > (14.4 * 0.001)",
        "100 * a:5m > 1.44",
        "1 - a:5m < 0.9856",
        "a:5m / 0.001 > 14.4",
        "0.0144 < max(a:5m)",
        "rate(errors_total[5m]) > 0.0144 * rate(requests_total[5m])",
        "histogram_quantile(0.9856, rate(seconds_bucket[5m])) > 2",
    ],
)
def test_a_window_holds_the_journeys_that_its_threshold_needs(expr):
    made = compress([rule(SHARE.format("5m"), "a:5m"), rule(expr)], Pace(1000, 0.25, 20))
    assert made[0].compressed == {300: 3.473}


lengths = st.integers(1, 300_000)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(lengths, lengths, lengths, st.sampled_from([0.5, 0.01, 0.0001]), st.just("auto") | lengths)
def test_the_order_of_lengths_is_kept_and_none_grows(one, other, wait, share, factor):
    expr = f"a:b > {share} and rate(c[{other}s]) > 1"
    rules = [rule(SHARE.format(f"{one}s"), "a:b"), rule(expr, **{"for": f"{wait}s"})]
    recording, alert = compress(rules, Pace(factor, 0.25, 20))
    pairs = [(one, recording), (other, alert), (wait, alert)]
    now = [made.compressed.get(was, was) for was, made in sorted(pairs, key=lambda it: it[0])]
    assert now == sorted(now) and now[0] >= 1
    assert all(it <= was for it, was in zip(now, sorted([one, other, wait]), strict=True))


@pytest.mark.parametrize(
    ("expr", "cause"),
    [
        ("time() - started > 300", r"time\(\)"),
        ("a @ 1700000000 > 1", "with @"),
        ("a_total - a_total offset 1h > 1", "counter at an offset"),
    ],
)
def test_what_cannot_keep_its_meaning_is_refused_by_name(expr, cause):
    with pytest.raises(BadInput, match=f'rule a:b, which Old reads, .*{cause}.*"!Old"'):
        compress([rule(expr, "a:b"), rule("a:b", "Old")], AUTO)
    assert compress([rule(expr, "a:b"), rule("up", "Other")], AUTO)[0].name == "Other"


def test_only_the_quick_burn_must_clear_and_the_time_limits_are_linted(shop):
    def burn(short, long, times, severity):
        expr = " and ".join(f"{SHARE.format(it)} > {times} * 0.001" for it in (short, long))
        return {"alert": "ShopLatencyHigh", "expr": expr, "labels": {"severity": severity}}

    rules = [burn("5m", "1h", 14.4, "page") | {"for": "2m"}, burn("6h", "3d", 1, "ticket")]
    (shop / "rules.yml").write_text(json.dumps({"groups": [{"name": "slo", "rules": rules}]}))
    assert {it.check for it in lint(load_use_case(str(shop)))} == {"time-limit"}
    edit(shop / "stack.toml", "[monitor]\n", '[monitor]\ncompress = "auto"\n')
    edit(shop / "scenarios/cache-off/scenario.toml", "max_clear_seconds", "# max_clear_seconds")
    use_case = load_use_case(str(shop))
    assert use_case.paging_labels("ShopLatencyHigh") == {"severity": "page"} and not lint(use_case)


# Each changes state twice or more in the four hours below.
PRODUCTION = {
    "Errors": (f"{SHARE.format('5m')} > 0.05", {"for": "10m"}),
    "Burn": (f"{SHARE.format('5m')} > 0.0144 and {SHARE.format('1h')} > 0.0144", {"for": "5m"}),
    "Many": ("increase(errors_total[10m]) > 1000", {}),
    "Lingers": ("rate(errors_total[5m]) > 1", {"keep_firing_for": "20m"}),
    "Drop": ("rate(errors_total[5m]) < 0.5 * rate(errors_total[5m] offset 30m)", {}),
    "Fills": ("predict_linear(free[20m], 3600) < 0", {"for": "5m"}),
    "Falls": ("deriv(free[10m]) < -0.1 and delta(free[10m]) < -60", {}),
    "Often": ("count_over_time((rate(errors_total[5m]) > 1)[30m:1m]) > 12", {}),
    "Low": ("sum_over_time(free[10m]) / count_over_time(free[10m]) < 700", {}),
    "Samples": ("sum_over_time(failing[10m]) > 250", {}),
}
MINUTES, FACTOR, OUTAGE = 240, 60, range(70 * 60, 110 * 60)


def firing(rules, factor, folder):
    """For each alert, the minutes of production in which it fires. A scrape comes each second."""
    times = range(0, MINUTES * 60 + 1, factor)
    spent = [min(max(t - OUTAGE.start, 0), len(OUTAGE)) for t in times]
    series = {
        "requests_total": [20 * t / factor for t in times],
        "errors_total": [4 * it / factor for it in spent],
        "free": [
            1000 if t > OUTAGE.stop + 1200 else 1000 - it / 4
            for t, it in zip(times, spent, strict=True)
        ],
        "failing": [int(t in OUTAGE) for t in times],
    }
    promtool, each = programs.PROMTOOL.require(), 60 // factor
    (folder / "rules.yml").write_text(
        json.dumps(rule_file.document(rules, rule_file.version(promtool)))
    )
    asked = [
        {"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": f"{it * each}s"}
        for it in range(MINUTES)
    ]
    given = [{"series": name, "values": " ".join(map(str, it))} for name, it in series.items()]
    tests = [{"interval": "1s", "input_series": given, "promql_expr_test": asked}]
    document = {"rule_files": ["rules.yml"], "evaluation_interval": f"{each}s", "tests": tests}
    (folder / "test.yml").write_text(json.dumps(document))
    # Nothing is expected, so promtool lists each time at which something fires.
    said = subprocess.run(
        [promtool, "test", "rules", "test.yml"], cwd=folder, text=True, capture_output=True
    )
    minutes = {write_duration(it * each): it for it in range(MINUTES)}
    found = {name: set() for name in PRODUCTION}
    for report in (said.stdout + said.stderr).split("time: ")[1:]:
        for name in (it for it in found if f'"{it}"' in report):
            found[name].add(minutes[report.partition(",")[0]])
    return found


def test_by_promtool_they_fire_alike_on_stretched_series(tmp_path, installed):
    rules = [rule(expr, name, **waits) for name, (expr, waits) in PRODUCTION.items()]
    quick = compress(rules, Pace(FACTOR, 1, 20))
    assert all(was == FACTOR * now for it in quick for was, now in it.compressed.items())
    before, after = firing(rules, 1, tmp_path), firing(quick, FACTOR, tmp_path)
    for name in PRODUCTION:
        assert 10 < len(before[name]) < MINUTES / 2, name
        # With a sixtieth of the samples, it may begin or end one evaluation apart.
        assert len(before[name] ^ after[name]) <= 2, name
