"""The table of faults, and what each kind refuses."""

from dataclasses import dataclass

import pytest

from forge.errors import BadInput
from forge.faults import injection
from forge.faults.fault import Fault
from forge.faults.injection import Injection, load_use_case
from forge.faults.table import KINDS
from forge.usecase.values import Table, key
from tests.driver import edit

FILE = "scenarios/cache-off/scenario.toml"
PATCH = 'patch = "fault.patch"\ncommit_message = "Tidy the settings"'


def with_fault(shop, written):
    edit(shop / FILE, PATCH, written)
    return Injection.of(load_use_case(str(shop)).scenario(None))


def test_no_two_kinds_share_a_key():
    keys = [name for kind in KINDS for name in kind.Keys.model_fields]
    assert len(keys) == len(set(keys)) >= 8


def test_a_new_kind_is_one_class_and_one_line(shop, monkeypatch):
    class ThreadKeys(Table):
        threads: int = key("So few.", 0)

    @dataclass(frozen=True)
    class FewThreads(Fault):
        Keys = ThreadKeys
        keys: ThreadKeys
        scenario: object

        def where(self):
            return ["THREADS"]

        def settings(self):
            return {"shop-api": {"THREADS": str(self.keys.threads)}}

    monkeypatch.setattr(injection, "KINDS", (*KINDS, FewThreads))
    monkeypatch.setattr(injection, "scenario_file", injection.scenario_file.__wrapped__)
    faults = with_fault(shop, f'{PATCH}\nthreads = 1\nenv.shop-api.SLOW = "1"')
    assert faults.settings == {"shop-api": {"SLOW": "1", "THREADS": "1"}}
    assert faults.where == ["settings.py", "SLOW", "THREADS"]


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("", "inject: give one of bundle, patch, env, commands, after_start, links"),
        ("link = []", 'unknown key inject.link. Did you mean "links"'),
        ('commit_message = "x"', "commit_message goes with patch"),
        ('after_start = [["x", "{url:stok}"]]', 'Did you mean "url:stock"'),
        ('links = [{ callee = "stock", fault = "hang" }]', "users call shop-api, not stock"),
        ('links = [{ caller = "shop", callee = "stock", fault = "hang" }]', 'no service "shop"'),
        ('links = [{ caller = "stock", callee = "stock", fault = "hang" }]', "no link to itself"),
        ('links = [{ callee = "shop-api", fault = "delay" }]', "seconds go together"),
        ('links = [{ callee = "shop-api", fault = "hang", status = 500 }]', "status goes with"),
        ('links = [{ callee = "shop-api", fault = "hang", share = 30 }]', "share: .* equal to 1"),
        ('links = [{ callee = "shop-api", fault = "hang", rout = "/" }]', 'Did you mean "route"'),
        ('links = [{ callee = "shop-api", fault = "hang", route = "/a" }]', "a method and a path"),
    ],
)
def test_a_fault_that_cannot_be_meant_is_refused_by_file(shop, written, said):
    with pytest.raises(BadInput, match=f"scenario.toml: .*{said}"):
        with_fault(shop, written)


def test_a_scenario_of_an_earlier_release_still_loads(shop):
    edit(shop / FILE, "[determinism]", "[determinism]\ncheck_healthy_each_run = true")
    assert load_use_case(str(shop)).scenario(None).spec.determinism.max_clear_seconds == 4
