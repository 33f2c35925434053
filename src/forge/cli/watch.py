"""`forge watch`: live incidents."""

import sys
import time
from contextlib import suppress
from typing import Annotated

import typer

from forge.cli.drills.options import LadderOptions
from forge.cli.drills.verbs import UseCaseName, verb
from forge.cli.output.json_option import AsJson
from forge.cli.output.terminal import printable, say, say_json, say_table
from forge.errors import BadInput
from forge.incident.progress import Progress
from forge.usecase.live.loading import load_live
from forge.usecase.locate import Location, locate
from forge.watch import watching
from forge.watch.incident import stamp

app = typer.Typer()
Listen = Annotated[
    str | None,
    typer.Option(
        metavar="HOST:PORT",
        help=f"For Alertmanager's webhook. [default: {watching.DEFAULT_ADDRESS}, unless --poll]",
    ),
]
Poll = Annotated[bool, typer.Option("--poll", help="Ask Prometheus what is firing.")]
ProposeOnly = Annotated[bool, typer.Option("--propose-only", help="Make branches; never deploy.")]
List = Annotated[bool, typer.Option("--list", help="Show the incidents, and exit.")]


class Log(Progress):
    """One dated entry for each thing that happens. Only an entry's first line is flush left."""

    def note(self, text: str) -> None:
        with suppress(OSError):
            entry = printable(text).rstrip().replace("\n", "\n    ")
            sys.stderr.write(f"{stamp(time.time())} {entry}\n")
            sys.stderr.flush()

    def warn(self, text: str) -> None:
        self.note(f"warning: {text}")


@verb(app, "watch")
def watch(
    use_case: UseCaseName,
    listen: Listen = None,
    poll: Poll = False,
    propose_only: ProposeOnly = False,
    list_only: List = False,
    *,
    choice: LadderOptions,
    as_json: AsJson = False,
) -> None:
    """Fix production alerts, with a person's approval.

    Its settings are the [live] table of stack.toml, which `forge schema stack` describes.

    \b
    Placeholders in the commands of [live]:
      {commit}    propose, deploy, rollback: the revision to put in place.
      {replaces}  The same three: the revision that it replaces.
      {checkout}  The same three: a clone at {commit}, with its Git LFS files,
                  whose origin is `repository`. When the incident ends it is
                  removed, or moved to kept/ if it was changed.
      {incident}  The same three: the incident's id.
      {branch}    propose, deploy: the fix's branch, forge/INCIDENT-ATTEMPT.
      {report}    propose: a Markdown file with the analysis and the diff.
      {service}   All, and `alive`: the alert's service, one of `services`.
      {env:NAME}  All, and credentials: a variable of yours.
      {count}     Operations: a whole number.
      {name}, {value}
                  Operations: a setting. Its value has only letters, digits
                  and _.,:/@%+=-

    `revision` and `logs` are stopped after 60 seconds or 64 MB. The last 8 MB of a command's output
    are kept. If `logs` or `propose` fails, Forge warns and goes on.

    An open incident is queued, working, awaiting_approval, approved, deploying, verifying,
    rolling_back or closing. Alerts with the same labels share one.

    \b
    How an incident ends:
      mended       A fix was deployed, and every check and the probe passed.
      unverified   A fix stopped the alert, but there was no probe.
      proposed     With --propose-only: the branch is made. If you accept it, a
                   watch that may deploy takes it up, and asks again.
      escalated    A person has it. `forge review retry` starts it again.
      dismissed    A person turned the fix down.
      expired      Nobody decided in time, or a silence outlasted the wait.
      cleared      The alert stayed away for a whole window, with no fix.
      duplicate    Another incident covers it, as for another instance or pod.
      unconfirmed  Prometheus has no rule of that name.

    \b
    Routes of --listen. All but /healthz need FORGE_WATCH_TOKEN, if it is set:
      POST /alerts    200 once stored. 400 if malformed or nested over 200 deep.
                      413 past 4 MiB. 503, which Alertmanager retries, with 1,000
                      incidents open, 16 MiB under way, or an unwritable store.
                      An alert with over 16,384 characters of labels is ignored.
      GET /incidents  The open incidents and then the latest, 2,000 at most, with
                      id, alert, labels, state, open, detail, deliveries, run_id,
                      review_id, branch, opened_at and changed_at.
      GET /healthz    200 while the store can be read.
      GET /metrics    forge_watch_deliveries_total{code},
                      forge_watch_alerts_total{fate},
                      forge_watch_incidents{state}, forge_watch_prometheus_up
    """
    location = locate(use_case)
    if list_only:
        return _list(location, as_json)
    if as_json:
        raise BadInput("--json goes with --list. A running watch has GET /incidents.")
    if choice.kind != "ladder":
        raise BadInput(f"watch runs the ladder, so it takes no --runner {choice.kind}.")
    return watching.watch(
        load_live(location), choice, Log(), listen=listen, poll=poll, propose_only=propose_only
    )


def _list(location: Location, as_json: bool) -> None:
    found = watching.incidents(location)
    if as_json:
        return say_json([incident.document() for incident in found])
    if not found:
        return say(f"{location.name} has had no live incident.")
    rows = [(it.id, it.alert, it.state, it.run_id or "-", it.detail[:100]) for it in found]
    return say_table(("ID", "ALERT", "STATE", "RUN", "DETAIL"), rows)
