"""Episodes from a pool of stacks, by themselves and through OpenEnv's real server and client."""

import asyncio
import json
import subprocess
from pathlib import Path

import pytest

from forge.adapters.training import Pool
from forge.errors import BadInput
from tests.driver import MEND, until
from tests.environments import python_bin


@pytest.mark.parametrize(
    "options", [{"size": 0}, {"size": 99}, {"max_steps": 0}, {"max_seconds": float("inf")}]
)
def test_limits_that_make_no_sense_are_refused(shop, options):
    with pytest.raises(BadInput, match=next(iter(options))):
        Pool(shop, **options)


@pytest.mark.extended
@pytest.mark.sandbox
def test_a_group_shares_its_brief_and_each_episode_gets_its_own_reward(forge, shop, monkeypatch):
    monkeypatch.setenv("FORGE_HOME", str(forge.home))
    reach = (
        "python3 -c \"import urllib.request as u; u.urlopen('http://$ADDRESS_OF_STOCK/health')\""
    )

    async def play(pool, *commands):
        episode = await pool.reset("cache-off", seed=7)
        return episode.brief, [await episode.step(it) for it in commands]

    async def main():
        async with Pool(shop, 2, max_steps=2) as pool:
            with pytest.raises(BadInput, match="cache-off"):
                await pool.reset("no-such")
            played = await asyncio.gather(
                play(pool, f"{reach} && {MEND} && echo mended", "submit"),
                play(pool, "true", "true", "echo late"),
                play(pool, "submit"),
            )
            return played, await pool.reset()

    played, left = asyncio.run(main())
    (brief, mends), (_, idles), (_, (gives_up,)) = played
    assert {it for it, _ in played} == {brief} and "http://$ADDRESS_OF_STOCK" in brief
    assert "127.0.0.1:" not in brief and "read-only: $PROM_URL\n" in brief
    assert "mended" in mends[0].observation and (mends[0].done, mends[0].reward) == (False, 0)
    assert mends[1].record.verdict == "passed" and mends[1].reward > 0.5
    assert [(it.done, it.truncated) for it in idles] == [(False, False), *[(True, True)] * 2]
    assert (idles[2].observation, idles[2].reward, gives_up.reward) == ("", 0.25, 0.25)
    assert not gives_up.truncated and asyncio.run(left.step("true")).reward is None
    until(lambda: not forge.processes(), 15)


@pytest.mark.extended
@pytest.mark.sandbox
def test_the_limit_on_time_stops_a_command_and_frees_the_stack(forge, shop, monkeypatch):
    monkeypatch.setenv("FORGE_HOME", str(forge.home))

    async def main():
        async with Pool(shop, max_seconds=1) as pool:
            await pool.reset()
            return await (await pool.reset()).step("sleep 100")

    step = asyncio.run(main())
    assert step.truncated and step.record.verdict == "failed"


@pytest.mark.extended
@pytest.mark.sandbox
def test_a_scripted_policy_passes_through_openenv(forge, shop):
    python = python_bin(".[openenv]", "openenv-core==0.3.0") / "python"
    script = Path(__file__).with_name("openenv_client.py")
    said = subprocess.check_output([python, script, shop, MEND, "submit"], env=forge.env)
    brief, mended, ended = map(json.loads, said.splitlines())
    assert "ShopLatencyHigh" in brief["observation"]["text"] and not mended["done"]
    assert ended["done"] and ended["reward"] == ended["observation"]["outcome"]["score"] > 0.5
    until(lambda: not forge.processes(), 15)
