"""Operations in live mode, and proposals that a person accepts later."""

import pytest

from tests.driver import agent, until
from tests.watch.production import MEND, moment, toml
from tests.watch.watcher import Watcher, alert


def with_rollback(production, folder, commit, **keys):
    command = production.command("back", production.repository, commit)
    operations = toml({"rollback": command, "set": ["true", "{service}", "{name}={value}"]})
    return production.use_case(folder, f"[live.operations]\n{operations}", **keys)


@pytest.mark.sandbox
def test_an_operation_runs_only_after_approval_and_its_recovery_is_proved(
    forge, production, tmp_path
):
    till = with_rollback(production, tmp_path, production.git("rev-parse", f"{production.faulty}~"))
    refused = ("ops restart till", "ops set till 'A=$(id)'", "ops set other A=1", "ops rollback x")
    script = "".join(f"{it} && exit; " for it in refused) + "ops rollback; submit Go back"
    with Watcher(forge, till, *agent(script)) as watch:
        watch.deliver(alert())
        waiting = watch.reaches("awaiting_approval")
        assert production.deploys == [] and "back" in watch.queue.get(waiting["review_id"]).report
        watch.decide(waiting)
        record = watch.record(watch.reaches("unverified"))
    assert (
        production.deploys == ["back"] and record["verdict"] == "unverified" and record["learned"]
    )
    assert [(it["command"], it["ok"]) for it in record["operations"]] == [("ops rollback", True)]
    assert forge.json("verify", till, "--run", record["run_id"], expect=3) == record


@pytest.mark.extended
@pytest.mark.parametrize("fails", [False, True])
def test_one_that_does_not_help_leaves_the_alert_with_a_person(forge, production, tmp_path, fails):
    till = with_rollback(
        production, tmp_path, production.faulty, max_attempts=1, max_clear_seconds=3
    )
    if fails:
        (production.folder / "fail-back").touch()
    with Watcher(forge, till, *agent("ops rollback; submit")) as watch:
        watch.deliver(alert())
        watch.decide(watch.reaches("awaiting_approval"))
        ended = watch.reaches("escalated")
        assert not watch.queue.get(ended["review_id"]).decision
    assert production.deploys == ["back"] and watch.record(ended)["verdict"] == "failed"


@pytest.mark.extended
def test_an_escalation_goes_to_a_person_and_changes_nothing(forge, production, tmp_path):
    till = with_rollback(production, tmp_path, production.faulty)
    with Watcher(forge, till, *agent("submit --escalate --cause bank The bank is down")) as watch:
        watch.deliver(alert())
        entry = watch.queue.get(watch.reaches("escalated")["review_id"])
    assert "bank" in entry.report and not entry.decision and production.deploys == []


@pytest.mark.extended
def test_a_proposal_that_is_accepted_later_is_taken_up(forge, production, tmp_path):
    till = production.use_case(tmp_path)
    with Watcher(forge, till, "--propose-only", *agent(f"{MEND}; submit")) as watch:
        watch.deliver(alert())
        proposed = watch.reaches("proposed")
    with Watcher(forge, till, *agent("false")) as watch:
        forge("review", "accept", proposed["review_id"], expect=0)
        until(lambda: len(watch.incidents()) == 2)
        watch.decide(watch.reaches("awaiting_approval"))
        watch.reaches("unverified")
    assert production.deploys == ["deploy"]


@pytest.mark.extended
def test_a_new_firing_after_a_closed_proposal_has_an_open_entry(forge, production, tmp_path):
    till = production.use_case(tmp_path, cooldown_seconds=900)
    with Watcher(forge, till, "--propose-only", *agent(f"{MEND}; submit")) as watch:
        watch.deliver(alert())
        watch.decide(watch.reaches("proposed"))
        production.deploy(production.git("rev-parse", f"{production.faulty}~"))
        until(lambda: not production.firing())
        watch.deliver(alert("resolved"))
        production.reset()
        watch.deliver(alert(since=moment(1)))
        assert not watch.queue.get(watch.reaches("escalated")["review_id"]).decision
