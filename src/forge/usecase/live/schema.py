"""The keys of stack.toml's [live] table."""

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import chain
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, model_validator

from forge.usecase import placeholders
from forge.usecase.values import Command, Environment, LabelName, Name, Positive, Rate, Table, key

AUTHOR = re.compile(r"([^<>\n]*[^<>\s])\s*<([^<>\s]+)>")
SERVICE = "{service}"
MAX_LABEL_CHARACTERS = 16 << 10
# Only what Forge itself made. An alert's text is never among them, so it cannot become code.
CHANGE = ("service", "commit", "replaces", "checkout", "incident")
PLACEHOLDERS = {
    "revision": ("service",),
    "logs": ("service",),
    "propose": (*CHANGE, "branch", "report"),
    "deploy": (*CHANGE, "branch"),
    "rollback": CHANGE,
}
# An operation's arguments, in the order in which a responder gives them.
ARGUMENTS = ("service", "count", "name", "value")


def _url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError('write a URL, such as "https://example.com:9090"')
    if parts.username or parts.query or parts.fragment or not re.fullmatch(r"[!-~]+", url):
        raise ValueError("write only the scheme, host, port and path, in ASCII")
    return url.rstrip("/")


def _author(author: str) -> str:
    if not AUTHOR.fullmatch(author):
        raise ValueError('write it as "Name <address>"')
    return author


def _tiers(tiers: list[int]) -> list[int]:
    if not tiers or not set(tiers) <= {1, 2}:
        raise ValueError("list the tiers: 1 for a stored patch, 2 for the agent's")
    return tiers


Url = Annotated[str, AfterValidator(_url)]
Author = Annotated[str, AfterValidator(_author)]
Tiers = Annotated[list[int], AfterValidator(_tiers)]


class LiveServer(Table):
    url: Url = key("Where its HTTP API is.")
    bearer_token: str | None = key('Usually "{env:NAME}".', None)
    bearer_token_file: str | None = key("Read for each request, so it may be rotated.", None)
    username: str | None = key("For basic authentication.", None)
    password: str | None = key('Usually "{env:NAME}".', None)
    password_file: str | None = key("Read for each request.", None)
    ca_file: str | None = key("The certificates to trust, in place of the system's.", None)

    @model_validator(mode="after")
    def _one_way_in(self) -> Self:
        secrets = (self.bearer_token, self.bearer_token_file, self.password, self.password_file)
        if sum(map(bool, secrets)) > 1:
            raise ValueError("give one of bearer_token, bearer_token_file, password, password_file")
        if bool(self.username) != bool(self.password or self.password_file):
            raise ValueError("username goes with password or password_file")
        if self.ca_file and not self.url.lower().startswith("https:"):
            raise ValueError("ca_file goes with an https URL")
        return self

    @property
    def texts(self) -> Iterator[str]:
        return filter(None, [self.bearer_token, self.username, self.password])


class LiveLoad(Table):
    url: Url = key("The service, as its users reach it.")
    journey: str = key("The Python file that defines `journey(http, rng)`.")
    env: Environment = key("Added to the journey's environment.", {})
    rate: Rate = key("Journeys a second, while a fix is deployed and verified.")
    slo_seconds: Positive = key("The time within which 95% of journeys must end.")
    timeout_seconds: Positive | None = key("When a journey counts as wrong.", None)


class Live(Table):
    repository: str = key("The service's git repository: a path, or a URL that git can fetch.")
    revision: Command = key("Prints the deployed commit or tag.")
    logs: Command | None = key("Prints recent logs, for the responder.", None)
    propose: Command | None = key("Pushes {branch}, or opens a pull request.", None)
    deploy: Command | None = key("Puts {commit}, the fix, in place.", None)
    rollback: Command | None = key("Puts {commit}, the earlier revision, back.", None)
    operations: dict[Name, Command] = key("What `ops NAME` runs, after approval.", {})
    author: Author = key("Of Forge's commits.", "Forge <forge@localhost>")
    prometheus: LiveServer = key("The Prometheus that evaluates the alerts.")
    alertmanager: LiveServer | None = key("By default, those that Prometheus sends to.", None)
    silences: bool = key("Ask Alertmanager what is silenced. False where you have none.", True)
    services: list[Name] = key("Whose alerts are taken and graded. By default, everyone's.", [])
    service_label: LabelName = key("The label that names an alert's service.", "service")
    alerts: list[str] = key("Take only these alerts; * matches anything.", ["*"], min_length=1)
    alive: str | None = key("PromQL that is positive while the service does real work.", None)
    probe: bool = key("Run the journey of [live.load] against the real service.", False)
    load: LiveLoad | None = key("The probe's journey.", None)
    unasked: dict[str, Tiers] = key(
        "By alert, the tiers whose fixes need no approval. Only with the probe.", {}
    )
    interval_seconds: float = key("Between looks at Prometheus.", 15, ge=0.05, le=300)
    confirm_fire_timeout_seconds: Positive = key("The wait for Prometheus to confirm.", 600)
    max_clear_seconds: Positive = key("The time that a fix has to clear the alert.", 600)
    sustained_clear_seconds: Positive = key("For how long it must then stay clear.", 300)
    approval_timeout_seconds: Positive = key("For how long a fix waits for a person.", 86400)
    command_timeout_seconds: Positive = key("The limit of a command that changes things.", 900)
    cooldown_seconds: float = key("After a fix, only a person acts.", 1800, ge=0, le=1e9)
    max_attempts: int = key("Fixes tried for one incident.", 3, ge=1)
    parallel: int = key("Incidents that responders work on at once.", 2, ge=1, le=32)

    @model_validator(mode="after")
    def _can_prove_and_undo(self) -> Self:
        if bool(self.deploy) != bool(self.rollback):
            raise ValueError("deploy goes with rollback: Forge deploys only what it can undo")
        if self.alertmanager and not self.silences:
            raise ValueError("[live.alertmanager] has no effect with silences = false")
        if self.unasked and not self.deploy:
            raise ValueError("unasked goes with deploy")
        for name, command in self.operations.items():
            used = placeholders.used(command)
            if "value" in used and "name" not in used:
                raise ValueError(f"operations.{name}: {{value}} goes with {{name}}")
            if name == "help":
                raise ValueError("operations.help: `ops help` lists the operations. Rename it")
        if self.probe and not self.load:
            raise ValueError("probe = true needs a [live.load] table, with the journey to run")
        if self.load and "probe" not in self.model_fields_set:
            raise ValueError("[live.load] runs only with probe = true. Set probe, true or false")
        if not (self.probe or self.alive):
            raise ValueError(
                "alive is missing. A dead service clears most alerts, so give PromQL that is "
                "positive while it does real work, or set probe = true"
            )
        journeys = self.load.rate * self.sustained_clear_seconds if self.load else 2
        if self.sustained_clear_seconds < 2 * self.interval_seconds or journeys < 2:
            raise ValueError(
                "sustained_clear_seconds holds fewer than two looks at Prometheus or two "
                "journeys, which proves nothing. Lengthen it"
            )
        if self.max_clear_seconds < 2 * self.interval_seconds:
            raise ValueError("max_clear_seconds must be at least twice interval_seconds")
        if self.names_service and not self.services:
            raise ValueError(f"{SERVICE} is only ever one of `services`. List them")
        for name in self.unasked:
            if not self._lists(name):
                raise ValueError(f"unasked names {name}, which is not among `alerts`")
        return self

    @property
    def commands(self) -> dict[str, list[str]]:
        own = {name: command for name in PLACEHOLDERS if (command := getattr(self, name))}
        return own | {f"operations.{name}": it for name, it in self.operations.items()}

    @property
    def texts(self) -> Iterator[str]:
        """All that may hold a placeholder."""
        probed = self.load.env.values() if self.load and self.probe else ()
        return chain(*self.commands.values(), *(it.texts for it in self.servers.values()), probed)

    @property
    def servers(self) -> dict[str, LiveServer]:
        return {name: it for name in ("prometheus", "alertmanager") if (it := getattr(self, name))}

    @property
    def credentials(self) -> list[str]:
        """The variables that let Forge in to those servers, and that no command inherits."""
        secrets = (it.bearer_token or it.password or "" for it in self.servers.values())
        return placeholders.variables(secrets)

    @property
    def names_service(self) -> bool:
        return "service" in placeholders.used([*self.texts, self.alive or ""])

    def relabelled(self, labels: Mapping[str, str]) -> dict[str, str]:
        """With `service` saying what `service_label` does, since scopes read that label."""
        if self.service_label == "service":
            return dict(labels)
        others = {name: value for name, value in labels.items() if name != "service"}
        named = labels.get(self.service_label)
        return others | {"service": named} if named else others

    def service_of(self, labels: Mapping[str, str]) -> str:
        """One of `services`, or nothing."""
        named = labels.get(self.service_label)
        if not named and len(self.services) == 1:
            return self.services[0]
        return named if named and named in self.services else ""

    def unit_of(self, labels: Mapping[str, str]) -> str:
        """What one deploy changes: a service, or all of them where `deploy` names none."""
        return self.service_of(labels) if "service" in placeholders.used(self.deploy or ()) else ""

    def takes(self, labels: Mapping[str, str]) -> bool:
        name = labels.get("alertname")
        if not name or not self._lists(name) or labels.get("role") == "ambient":
            return False
        if sum(map(len, chain(*labels.items()))) > MAX_LABEL_CHARACTERS:
            return False
        unlabelled = not labels.get(self.service_label) and not self.names_service
        return not self.services or unlabelled or bool(self.service_of(labels))

    def _lists(self, alert: str) -> bool:
        return any(fnmatchcase(alert, pattern) for pattern in self.alerts)
