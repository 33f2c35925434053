"""Rule files and PromQL that are large or odd: they load, or are refused by name."""

import json

import pytest

from forge.errors import BadInput
from forge.faults.injection import load_use_case
from forge.usecase.compose import outline
from forge.usecase.rules import promql
from forge.usecase.rules.compression import Pace, compress
from forge.usecase.rules.files import read_rules
from forge.usecase.rules.reading import RuleSet, sure_labels
from forge.yaml_files import read_yaml, safe_load

PACE = Pace("auto", 0.25, 20)


def bomb(doubled):
    return "a0: &a0 {k: v}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {doubled.replace('*', f'*a{n}')}\n" for n in range(60)
    )


YAML = {
    "flow": ("[" * 200_000, "(100 deep|nesting depth)"),
    "block": ("- " * 2000 + "x", "more than 100 deep"),
    "deep by aliases": (
        "- &a0 []\n" + "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(200)),
        "more than 100 deep",
    ),
    "aliases": (bomb("[*, *]"), "An alias counts"),
    "merge keys": (bomb("{<<: [*, *]}"), "An alias counts"),
    "long text": (f"a: &a {'x' * 20_000}\nb: [{'*a,' * 1000}]", "An alias counts"),
    "recursive": ("groups: &g [{rules: *g}]", r"\*g is part of what it names"),
}


def rules_of(folder, *rules):
    (path := folder / "rules.yml").write_text(json.dumps({"groups": [{"rules": rules}]}))
    return [it.portable() for it in read_rules(path)]


@pytest.mark.parametrize(("text", "said"), YAML.values(), ids=YAML)
def test_yaml_past_a_limit_is_refused_by_name(tmp_path, text, said):
    (path := tmp_path / "some.yml").write_text(text)
    for read in (read_rules, outline, lambda it: safe_load(text, it)):
        with pytest.raises(BadInput, match=f"some.yml.* {said}"):
            read(path)


def test_a_tab_is_named(tmp_path):
    (path := tmp_path / "a.yml").write_text("é: ü\nb:\n\t- c\n")
    with pytest.raises(BadInput, match=r"line 3: .* character '\\t'"):
        read_yaml(path)


def test_aliases_merge_keys_and_tags_give_plain_values(tmp_path):
    (path := tmp_path / "a.yml").write_text("a: &a {b: 1}\nc: {<<: *a, d: !!binary e}")
    assert read_yaml(path)["c"] == {"b": "1", "d": "e"}


@pytest.mark.parametrize("sign", [" or ", " or on (job) "])
def test_a_generated_rule_of_1100_terms_keeps_its_text_and_its_meaning(tmp_path, sign):
    expr = sign.join(f'(a{n}{{job="x"}} offset 5m) > 1 and b{{job="x"}}' for n in range(1100))
    [rule] = rules_of(tmp_path, {"alert": "A", "expr": f"({expr})"})
    assert rule.expr == f"({expr})" and promql.functions_in(rule.tree) == []
    assert sure_labels(rule) == ({} if "on" in sign else {"job": "x"})
    assert len(RuleSet([rule]).selectors("A")) == 1101
    assert compress([rule], PACE)[0].expr == rule.expr.replace("5m", "6s")


@pytest.mark.parametrize(
    "expr", ["abs(" * 298 + "a" + ")" * 298, "a * " * 298 + "a", "topk(3, " + "a or " * 9 + "a)"]
)
def test_the_deepest_promql_that_is_allowed_goes_through(tmp_path, expr):
    [rule] = compress(rules_of(tmp_path, {"alert": "A", "expr": f"{expr} > 1"}), PACE)
    assert rule.expr == f"{expr} > 1"


@pytest.mark.parametrize(
    ("expr", "said"),
    [
        ("(" * 100_000 + "a" + ")" * 100_000, "more than 300 deep"),
        ("-" * 100_000 + "a", "more than 300 deep"),
        ("a + " * 2000 + "a", "more than 300 deep"),
        ("(" * 290 + "a or " * 5000 + "a" + ")" * 290, "limit"),
        ("a or " * 200_000 + "a", "longer than 500,000"),
        ('"\\' * 200_000, "unterminated"),
        *((it, "292 years") for it in ("rate(a[1e300])", "a offset NaN", "a @ -1", "a[1h:999y]")),
    ],
    ids=lambda it: it[:16],
)
def test_promql_past_a_limit_is_refused_by_file_and_rule(tmp_path, expr, said):
    with pytest.raises(BadInput, match=f"rules.yml: rule A: .*{said}"):
        rules_of(tmp_path, {"alert": "A", "expr": expr})


def test_alive_has_the_same_limits(shop):
    file = shop / "scenarios/cache-off/scenario.toml"
    file.write_text(file.read_text().replace("[verify]", f'[verify]\nalive = "{"(" * 9000}"'))
    with pytest.raises(BadInput, match=r"scenario.toml: verify.alive: .* 300 deep"):
        load_use_case(str(shop))


def chain(length):
    """Each reads the one before it twice, so there are 2 ** length ways down."""
    first = {"record": "r0", "expr": "rate(bad[5m]) / rate(all[5m])"}
    rest = ({"record": f"r{n + 1}", "expr": f"r{n} + r{n} * 1.{n}"} for n in range(length - 1))
    return first, *rest, {"alert": "A", "expr": f"r{length - 1} > 0.05"}


def test_a_chain_of_recording_rules_is_followed_once_and_has_a_limit(tmp_path):
    rules = rules_of(tmp_path, *chain(100))
    assert RuleSet(rules).lingers(rules[-1]) == 300 and len(compress(rules, PACE)) == 101
    rules = rules_of(tmp_path, *chain(1500))
    assert RuleSet(rules).lingers(rules[-1]) == 300
    with pytest.raises(BadInput, match=r"rules.yml: rule r1399 .* more than 100 recording rules"):
        compress(rules, PACE)


def test_recording_rules_that_read_one_another_come_to_an_end(tmp_path):
    circle = ({"record": "r", "expr": f"r + rate(a[5m]) * {n}"} for n in range(30))
    rules = rules_of(tmp_path, *circle, {"alert": "A", "expr": "r > 1"})
    assert RuleSet(rules).looks_back(rules[-1]) == 300 and len(compress(rules, PACE)) == 31


def test_a_label_that_is_no_text_is_refused(tmp_path):
    with pytest.raises(BadInput, match="write `labels` as lines"):
        rules_of(tmp_path, {"alert": "A", "expr": "a", "labels": {"service": ["x"]}})
