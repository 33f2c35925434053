"""No Grafana runs here: its makers' SDK reads the dashboard, and Prometheus its queries."""

import json
import shlex
from itertools import combinations
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
import yaml
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.models.dashboard import Dashboard

from forge.faults.injection import load_use_case
from forge.stack.monitor import grafana
from forge.usecase.locate import bundled_names
from tests.driver import SHOP, until


def lost(written, read, path=""):
    """The paths of what the SDK did not know, and so dropped."""
    if isinstance(written, dict):
        return [it for key in written for it in lost(written[key], (read or {}).get(key), key)]
    if isinstance(written, list):
        return [it for pair in zip(written, read, strict=True) for it in lost(*pair, path)]
    return [path] * (written != read)


def through_the_sdk(document):
    register_default_plugins()
    return json.loads(JSONEncoder().encode(Dashboard.from_json(document)))


@pytest.mark.parametrize("name", bundled_names())
def test_the_sdk_knows_every_key_and_each_alert_has_a_place(name):
    use_case = load_use_case(name)
    written = grafana.dashboard(use_case)
    # The SDK leaves these to the Prometheus data source, whose annotation editor writes them.
    its_own = ["titleFormat", "useValueForTime"]
    assert lost(written, through_the_sdk(written)) == its_own
    wrong = written | {"refrsh": "5s"}
    assert lost(wrong, through_the_sdk(wrong)) == [*its_own, "refrsh"]
    titles = {it["title"].split()[0] for it in written["panels"]}
    assert {it.name for it in use_case.rules if not it.records} <= titles
    for a, b in combinations((it["gridPos"] for it in written["panels"]), 2):
        assert a["x"] + a["w"] <= b["x"] or a["y"] + a["h"] <= b["y"]


def test_a_dollar_in_the_folders_name_stays_text(tmp_path):
    grafana.provision(folder := tmp_path / "a $HOME's", load_use_case(str(SHOP)), "http://x")
    (provider,) = yaml.safe_load((folder / "provisioning/dashboards/forge.yaml").read_text())[
        "providers"
    ]
    assert provider["options"]["path"] == f"{tmp_path}/a $$HOME's/dashboards"
    assert f"GF_PATHS_DATA={folder}/data" in shlex.split(grafana.command(folder))


def test_the_command_names_a_data_source_that_answers_each_query(warm):
    forge, shop = warm
    command = forge.json("status", shop)["grafana"]["command"]
    assert command in forge("status", shop).stdout
    given = dict(it.split("=", 1) for it in shlex.split(command) if "=" in it)
    sources = Path(given["GF_PATHS_PROVISIONING"], "datasources/forge.yaml")
    (source,) = yaml.safe_load(sources.read_text())["datasources"]
    written = json.loads(Path(given["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]).read_text())

    def series(panel):
        assert panel["datasource"]["uid"] == source["uid"]
        asked = urlencode({"query": panel["targets"][0]["expr"]}).encode()
        with urlopen(f"{source['url']}/api/v1/query", asked) as reply:
            return json.load(reply)["data"]["result"]

    def with_data():
        return {it["title"] for it in written["panels"] if "targets" in it and series(it)}

    until(lambda: {"Up", "Firing", "StockIdle (== 1)"} <= with_data())
    for name in bundled_names():
        for panel in grafana.dashboard(load_use_case(name))["panels"]:
            assert "targets" not in panel or isinstance(series(panel), list)
