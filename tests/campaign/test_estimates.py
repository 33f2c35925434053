import random
from itertools import product

import pytest
from scipy import stats

from forge.campaign.estimates import Count, difference, pass_all, pass_at, pass_rate, t_quantile

COUNTS = [Count(passed, runs) for runs in (1, 2, 5, 12, 40) for passed in range(runs + 1)]


def test_the_interval_is_scipys_wilson():
    for count in COUNTS:
        expected = stats.binomtest(*count).proportion_ci(method="wilson")
        assert pass_rate(count)[1:] == pytest.approx(tuple(expected), abs=1e-9)


def test_pass_at_k_and_pass_hat_k_are_hypergeometric():
    for count, k in product(COUNTS, (1, 2, 5)):
        if k <= count.runs:
            drawn = (count.runs, count.passed, k)
            assert pass_at(count, k) == pytest.approx(stats.hypergeom.sf(0, *drawn))
            assert pass_all(count, k) == pytest.approx(stats.hypergeom.pmf(k, *drawn))


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 11, 30, 501])
def test_t_is_scipys(freedom):
    assert t_quantile(freedom) == pytest.approx(stats.t.ppf(0.975, freedom))


def test_the_difference_is_scipys_paired_t_over_scenarios():
    first, second = [10, 9, 2, 10, 7, 10, 4, 8], [3, 9, 5, 1, 7, 8, 0, 9]
    found = difference([(Count(a, 10), Count(b, 10)) for a, b in zip(first, second, strict=True)])
    low, high = stats.ttest_rel(first, second).confidence_interval()
    assert found == pytest.approx((0.225, low / 10, high / 10))


def test_one_scenario_gives_newcombes_published_interval():
    found = difference([(Count(56, 70), Count(48, 80))])
    assert found == pytest.approx((0.2, 0.0524, 0.3339), abs=5e-5)


def test_more_repeats_cannot_make_up_for_few_scenarios():
    def low(runs):
        return difference([(Count(runs, runs), Count(it * runs, runs)) for it in (0, 1, 1, 1)]).low

    assert low(1000) == pytest.approx(low(10)) and low(1000) < 0


def test_scenarios_that_agree_by_chance_claim_no_certainty():
    assert difference([(Count(1, 1), Count(0, 1))] * 3).low < 0
    assert difference([(Count(1, 1), Count(1, 1))] * 12).high > 0.1
    assert difference([(Count(5, 5), Count(0, 5))] * 12).low > 0.8


@pytest.mark.parametrize(("scenarios", "repeats"), [(2, 5), (4, 3), (12, 1), (12, 5)])
def test_equal_responders_are_seldom_told_apart(scenarios, repeats):
    """Each is good at some scenarios and bad at others, and neither is better on the whole."""
    rng = random.Random(1)

    def runs():
        rate = rng.betavariate(0.5, 0.5)
        return Count(sum(rng.random() < rate for _ in range(repeats)), repeats)

    found = [difference([(runs(), runs()) for _ in range(scenarios)]) for _ in range(1500)]
    assert sum(it.low > 0 or it.high < 0 for it in found) / len(found) < 0.06
