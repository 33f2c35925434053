"""The keys of stack.toml and scenario.toml."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, Literal, Self, get_args

from pydantic import model_validator

from forge import upgrade
from forge.usecase.live.schema import Live
from forge.usecase.values import (
    Age,
    Author,
    Command,
    Commands,
    Compress,
    DebianPackage,
    Environment,
    Labels,
    Name,
    OneOrMorePaths,
    Port,
    Positive,
    PythonVersion,
    Rate,
    Ready,
    Seed,
    Table,
    Text,
    UrlPath,
    Versions,
    WorkspacePath,
    key,
)

Verb = Literal["restart", "rollback", "set", "scale", "exec", "deploy"]
Reflex = Literal["restart", "rollback", "scale", "escalate", "revert", "everything"]
Difficulty = Literal["easy", "medium", "hard"]
DIFFICULTIES: tuple[Difficulty, ...] = get_args(Difficulty)
VERBS: tuple[Verb, ...] = get_args(Verb)
REFLEXES: tuple[Reflex, ...] = get_args(Reflex)
MOST_INSTANCES = 8
Kind = Literal["postgres", "redis"]
USUAL_PORTS = {"postgres": 5432, "redis": 6379}


class PastCommit(Table):
    message: str = key("The commit's message.")
    age: Age = key('How long ago it was made: "45m", "6h" or "12d".')
    paths: list[WorkspacePath] = key("What it adds. The last commit takes all the rest.", [])
    author: Author | None = key('Who made it: "Some Team <team@example.com>".', None)


class Workspace(Table):
    source: str = key(
        "The service's code. From git, only tracked files and checked-out submodules are taken."
        " Otherwise .gitignore applies, and .env files are left out.",
        min_length=1,
    )
    repository: str | None = key(
        "Where `forge scenario add` and `generate` find past fixes. By default, the source.", None
    )
    protected: list[WorkspacePath] = key(
        "Paths that CI and deploys take from the faulty revision, whatever a responder did.", []
    )
    requirements: OneOrMorePaths = key(
        "For {python}: requirements files, pyproject.toml, Pipfile or setup.py.", None
    )
    npm: WorkspacePath | None = key("A package.json, installed as node_modules.", None)
    go: WorkspacePath | None = key("A go.mod, whose modules are downloaded.", None)
    maven: WorkspacePath | None = key("A pom.xml, whose artifacts are downloaded.", None)
    python: PythonVersion | None = key(
        'Such as "3.12", for a revision with no .python-version. By default, Forge\'s own.', None
    )
    python_packages: Versions = key(
        'Packages to add, replace or leave out: { gunicorn = "*", psycopg2 = false }.', {}
    )
    npm_packages: Versions = key(
        "npm packages to add or replace, by version; false leaves one out.", {}
    )
    allow_dependency_changes: bool = key("Lets a responder change the packages.", False)
    packages: dict[Name, DebianPackage] = key(
        'Programs to fetch and put on PATH, each with its Debian package: { nginx = "nginx" }.', {}
    )
    programs: list[str] = key("Installations outside /usr: shown read-only, and put on PATH.", [])
    vendored: list[str] = key("Untracked folders, such as node_modules, shown read-only.", [])
    history: list[PastCommit] = key(
        "The commits that the workspace's history is made of, oldest first. By default, one.", []
    )
    recent: str | None = key(
        "A folder of commits that the source already has, from `git format-patch`. Each run "
        "shows about four in five, in an order that its seed decides, so the source must work "
        "with any of them taken out.",
        None,
    )
    runbooks: list[WorkspacePath] = key("Files or folders that the page points to.", [])
    memory_mb: Positive = key("The memory limit of CI and of each workspace service.", 4096)
    disk_mb: Positive = key("The most that a responder, CI or a service may hold on disk.", 4096)
    own_words: list[str] = key("Words of the service's own that certify's leak scan allows.", [])

    @property
    def python_manifests(self) -> list[str]:
        named = self.requirements or []
        return [named] if isinstance(named, str) else named


class Service(Table):
    kind: Kind | None = key("A database that Forge starts, with no command, init or ready.", None)
    settings: dict[Name, Text] = key(
        "That database's own settings. Each becomes a variable in capitals, which `ops set` can"
        " change. By default Postgres runs in UTC with fsync and jit off, and Redis with "
        "appendonly on.",
        {},
    )
    source: str | None = key(
        "Makes it a stand-in: it runs unconfined from this folder, a deploy leaves it running, "
        "and a responder can only call it.",
        None,
    )
    third_party: bool = key("A database or the like: confined, with a {data} of its own.", False)
    own_data: bool = key(
        "For a stand-in: a {data} that no responder can reach. Set it if an audit reads that data.",
        False,
    )
    depends_on: list[str] = key(
        "Services that must be ready and seeded first. The workspace's services also wait for "
        "all that do not depend on them.",
        [],
    )
    init: Commands = key("Run once on new data, before it first starts.", [])
    prepare: Commands = key("Run before every start, with no internet: a build or a migration.", [])
    command: Command | None = key(
        "What runs it as a process, in the foreground. Optional with [compose].", None
    )
    env: Environment = key(
        "Its environment. It inherits only PATH, HOME, TMPDIR, LANG and PYTHONUNBUFFERED.", {}
    )
    ready: Ready | None = key(
        'A URL path that answers 2xx, "tcp", or a command that exits 0.', None
    )
    ready_timeout_seconds: Positive = key(
        "How long it may take to become ready. Each init, prepare and seed command has 300 s.", 30
    )
    seed: Seed = key(
        "Run once on new data, after it is first ready. With kind, it may be a file of SQL, or "
        "of Redis commands.",
        [],
    )
    metrics: UrlPath | None = key(
        "The path to scrape. Its series get the service's name as `service` and `job`.", None
    )
    labels: Labels = key(
        "Labels for its scraped series. They can replace job and instance, but not service.", {}
    )
    port: Port | None = key("The port that it has in its container or its sandbox.", None)
    metrics_port: Port | None = key("The port of its metrics in its container, if another.", None)
    instances: int = key(
        "How many take turns behind its one address. They share {data}.", 1, ge=1, le=MOST_INSTANCES
    )

    @model_validator(mode="before")
    @classmethod
    def _a_database_is_a_third_party(cls, table: object) -> object:
        return (
            {"third_party": True} | table if isinstance(table, dict) and "kind" in table else table
        )

    @model_validator(mode="after")
    def _keys_fit_the_kind(self) -> Self:
        if not (self.kind or self.ready):
            raise ValueError('ready is missing. Give a path such as "/health", "tcp", or a command')
        if not self.kind and (self.settings or isinstance(self.seed, str)):
            name = "settings" if self.settings else "a file as seed"
            raise ValueError(f'{name} goes with kind = "postgres" or "redis"')
        own = {"command": self.command, "init": self.init, "metrics": self.metrics}
        for name, given in (own | {"third_party": not self.third_party}).items():
            if self.kind and given:
                raise ValueError(f"Forge sets a database's {name}. Leave it out, or leave out kind")
        return self

    @model_validator(mode="after")
    def _labels_need_metrics(self) -> Self:
        if not (self.metrics or self.kind) and (self.labels or self.metrics_port):
            raise ValueError(f"{'labels' if self.labels else 'metrics_port'} goes with metrics")
        return self

    @model_validator(mode="after")
    def _own_data_needs_a_source(self) -> Self:
        if self.own_data and self.from_workspace:
            raise ValueError("own_data is for a stand-in, which has a source")
        return self

    @property
    def usual_port(self) -> int | None:
        return self.port or (USUAL_PORTS[self.kind] if self.kind else None)

    @property
    def shares_data(self) -> bool:
        return not (self.own_data or self.third_party)

    @property
    def from_workspace(self) -> bool:
        return self.source is None and not self.third_party

    @property
    def stand_in(self) -> bool:
        """For another team's service, which a responder can call and nothing more."""
        return self.source is not None and not self.third_party

    @property
    def texts(self) -> Iterator[str]:
        """All that may hold a placeholder."""
        probe = self.ready if isinstance(self.ready, list) else []
        steps = chain(
            *self.init, *self.prepare, *(self.seed if isinstance(self.seed, list) else ())
        )
        return chain(self.command or [], self.env.values(), self.settings.values(), probe, steps)


class Compose(Table):
    file: str = key("The Compose file. Forge always reads this one, never a responder's.")
    env: Environment = key(
        "Values for the file's ${VARIABLES}, over your environment and its .env.", {}
    )


class Ci(Table):
    commands: Commands = key(
        "The build and the tests, run in order on the change. Each must exit 0.", min_length=1
    )
    env: Environment = key("Their environment. CI is true, unless you set it.", {})
    services: list[str] = key(
        "CI gets new, seeded copies of these, and of those that its placeholders name. It "
        "cannot reach the running stack.",
        [],
    )
    image: str | None = key(
        "In containers: the service in whose image CI runs. By default, the load's.", None
    )
    timeout_seconds: Positive = key(
        "The limit for all the commands together, and again for each image's build.", 300
    )

    @property
    def texts(self) -> Iterator[str]:
        return chain(*self.commands, self.env.values())


class Load(Table):
    service: str = key("The service that users talk to.")
    journey: str = key(
        "The Python file with `async def journey(http, rng)`, and optionally `setup(http)` and "
        "`audit(http)`. It runs on Forge's own Python."
    )
    env: Environment = key("Added to the journey's environment.", {})
    rate: Rate = key("Journeys to start each second, however the service is doing.")
    slo_seconds: Positive = key("The time within which 95% of journeys must end.")
    timeout_seconds: Positive | None = key(
        "A journey that takes longer is wrong. By default 10 times slo_seconds, and at least 3.",
        None,
    )

    @property
    def patience_seconds(self) -> float:
        """How long a user waits before the journey counts as wrong."""
        return self.timeout_seconds or max(3, 10 * self.slo_seconds)


class Monitor(Table):
    rules: list[str] = key("Rule files, of Prometheus or its Operator.", min_length=1)
    alerts: list[str] | None = key(
        "Load only these; * matches anything, and ! before a name leaves it out.",
        None,
        min_length=1,
    )
    compress: Compress | None = key('Run the rules this many times faster, or "auto".', None)
    labels: Labels = key("Labels for every scraped series.", {})
    interval_seconds: float = key(
        "Between scrapes, and evaluations. It replaces each rule group's own.", 0.25, ge=0.05, le=60
    )
    ambient_service: str | None = key(
        "The `service` label of background alerts, for `forge rules-lint`.", None
    )


class Operations(Table):
    allow: list[Verb] = key("What `ops` may do to the running stack.")
    exec: list[str] | None = key(
        "The services on which `ops exec` runs. By default, the workspace's.", None
    )
    settings: list[str] = key("What `ops set` may change; * matches anything.", ["*"])
    max_instances: int = key("The limit of `ops scale`.", 3, ge=1, le=MOST_INSTANCES)
    set_earlier: dict[str, list[str]] = key(
        'Settings that `ops history` lists as set in the past: { api = ["THREADS"] }.', {}
    )


class StackData(Table):
    commands: Commands = key(
        "Run unconfined in the use case's folder on new data, once every service is ready.", []
    )
    env: Environment = key("Their environment, and that of each scenario's commands.", {})

    @property
    def texts(self) -> Iterator[str]:
        return chain(*self.commands, self.env.values())


class StackFile(Table):
    """A Forge use case: what runs, how it is tested, loaded and watched."""

    default_scenario: str | None = key(
        "The scenario to use where none is given. Optional where there is only one.", None
    )
    cores: Positive | None = key(
        "The cores that one stack needs, which decides how many run side by side. By default, "
        "three stacks share two cores.",
        None,
    )
    workspace: Workspace = key("The code that a responder gets.")
    services: dict[Name, Service] = key("What runs, by name.", min_length=1, max_length=200)
    compose: Compose | None = key("Runs the services in containers.", None)
    data: StackData = key("What every run starts with.", StackData)
    ci: Ci = key("The gate that every change passes before it is deployed.")
    load: Load = key("What the users do, and how often.")
    monitor: Monitor = key("The alert rules, and how Prometheus runs them.")
    operations: Operations | None = key("Lets a responder operate the stack.", None)
    live: Live | None = key("For `forge watch`: the real service, and its Prometheus.", None)

    def scheme(self, name: str) -> str:
        """Of a service's address. Another's program speaks HTTP if users or a check call it so."""
        it = self.services[name]
        is_web = name == self.load.service or str(it.ready).startswith("/") or not it.third_party
        return it.kind or ("http" if is_web else "tcp")

    def most_instances(self, name: str) -> int:
        service, operations = self.services[name], self.operations
        if service.from_workspace and operations and "scale" in operations.allow:
            return max(service.instances, operations.max_instances)
        return service.instances

    @property
    def runtimes(self) -> list[str]:
        """The ways in which it can run, the default first."""
        commanded = all(it.command or it.kind for it in self.services.values())
        return ["processes"] * commanded + ["compose"] * bool(self.compose)


class LiveWorkspace(Table):
    """The keys of Workspace that live mode reads. Its code is the deployed revision."""

    protected: list[WorkspacePath] = key("As in a drill.", [])
    requirements: OneOrMorePaths = None
    npm: WorkspacePath | None = None
    go: WorkspacePath | None = None
    maven: WorkspacePath | None = None
    python: PythonVersion | None = None
    python_packages: Versions = key("As in a drill.", {})
    npm_packages: Versions = key("As in a drill.", {})
    allow_dependency_changes: bool = False
    programs: list[str] = key("As in a drill.", [])
    vendored: list[str] = key("As in a drill.", [])
    memory_mb: Positive = Workspace.model_fields["memory_mb"].default
    disk_mb: Positive = Workspace.model_fields["disk_mb"].default


class LiveStackFile(Table):
    """A stack.toml with no drill in it."""

    workspace: LiveWorkspace = key("The code that a responder gets.", LiveWorkspace)
    services: dict[Name, Service] = key("What CI needs beside it.", {}, max_length=200)
    ci: Ci
    live: Live


class Data(Table):
    commands: Commands = key("Run in the scenario's folder before the healthy check.", [])


class LoadChanges(Table):
    service: str | None = key("In place of stack.toml's.", None)
    journey: str | None = key("In place of stack.toml's; relative to the scenario.", None)
    rate: Rate | None = key("In place of stack.toml's.", None)
    slo_seconds: Positive | None = key("In place of stack.toml's.", None)
    timeout_seconds: Positive | None = key("In place of stack.toml's.", None)


class ServiceChanges(Table):
    prepare: Commands | None = key("In place of stack.toml's.", None)
    command: Command | None = key("In place of stack.toml's.", None)
    env: Environment = key("Laid over stack.toml's.", {})

    @property
    def texts(self) -> Iterator[str]:
        return chain(*self.prepare or (), self.command or (), self.env.values())

    def made_to(self, service: Service) -> Service:
        given = self.model_dump(exclude_none=True)
        return service.model_copy(update=given | {"env": service.env | self.env})


class CiChanges(Table):
    commands: Commands | None = key("In place of stack.toml's.", None, min_length=1)
    env: Environment = key("Laid over stack.toml's.", {})

    @property
    def texts(self) -> Iterator[str]:
        return chain(*self.commands or (), self.env.values())

    def made_to(self, ci: Ci) -> Ci:
        return ci.model_copy(
            update={"commands": self.commands or ci.commands, "env": ci.env | self.env}
        )


class Expected(Table):
    alert: str = key("The alert that pages, and that a fix must clear.")
    also: list[str] = key("Other alerts that must fire before the hand-off.", [])
    cause: str | None = key("The service at fault, which `submit --cause` should name.", None)
    where: list[str] = key(
        "For each cause, the file, setting, table, instance or link that `submit --where` "
        'should name. "A or B" allows either.',
        [],
    )
    outcome: Literal["fix", "escalate", "false-alarm"] = key(
        "Escalate, if the fault is another team's; that needs a cause. A false alarm fires while "
        "users are well, and nothing should change.",
        "fix",
    )
    repair: bool = key(
        "Whether every fix must repair the damage that the reference fix repairs with `ops exec`.",
        False,
    )
    fix_forward: bool = key("Whether a fix must keep what the faulty commits brought.", False)
    reflexes: list[Reflex] | None = key("Which of certify's blind responses should pass.", None)

    @model_validator(mode="after")
    def _someone_to_escalate_to(self) -> Self:
        if self.outcome == "escalate" and not self.cause:
            raise ValueError('outcome = "escalate" needs a cause: the service to escalate to')
        return self


class Determinism(Table):
    confirm_fire_timeout_seconds: Positive = key(
        "How long the fault may take to page, in each of two tries.", 30
    )
    max_clear_seconds: Positive = key("How long after a deploy the recovery may begin.", 10)
    sustained_clear_seconds: Positive = key("How long the recovery must hold.", 5)

    @model_validator(mode="before")
    @classmethod
    def _upgraded(cls, table: object) -> object:
        return upgrade.determinism(table) if isinstance(table, dict) else table


class Verify(Table):
    services: list[str] = key("The services whose alerts count. With none, all do.", [])
    alive: str | None = key(
        "PromQL that must be finite and positive, in place of the check that the alert's series"
        " still move.",
        None,
    )
    provoke: Commands = key(
        "Run after the window, to bring the fault's trigger again. They must not harm users "
        "under a sound fix.",
        [],
    )
    audit: str | None = key(
        "A Python file with `async def audit(http)`, run after the journey's. It can `import "
        "journey`.",
        None,
    )
    unprotected: list[WorkspacePath] = key("Protected paths that this fix may change.", [])
    leak_watch_seconds: float = key(
        "How long growth is watched before it is judged. 0 leaves no_leak unchecked.", 60, ge=0
    )


class Generated(Table):
    seed: int = key("The seed of its set.")
    number: int = key("Its place in that set.")
    share: float = key("The share of journeys that it harmed when it was made.")
    causes: int = key("How many faults were joined.", 1)
    kinds: list[str] = key("The kind of each of those.", [])
    part: str = key("The part of the service's places that the set was kept to.", "1/1")


class ScenarioFile(Table):
    """A Forge scenario: one fault, the alert that it raises, and the terms of recovery."""

    title: str = key("One line for lists. A responder never sees it.", min_length=1)
    difficulty: Difficulty = key("For lists, until campaigns have measured it.", "medium")
    kind: str | None = key("What sort of incident it is, in a few words, for lists.", None)
    data: Data = key("Data that the healthy revision has too.", Data)
    inject: dict[str, Any] = key("The fault: one or more of these keys.")
    load: LoadChanges = key("Where this scenario's users differ.", LoadChanges)
    services: dict[Name, ServiceChanges] = key("How a past outage's revisions start.", {})
    ci: CiChanges = key("How this scenario's revisions are tested.", CiChanges)
    expected: Expected = key("What the fault sets off.")
    determinism: Determinism = key("The time limits.", Determinism)
    verify: Verify = key("What is graded.", Verify)
    generated: Generated | None = key("From `forge scenario generate`.", None)

    @property
    def texts(self) -> Iterator[str]:
        changes = (self.ci.texts, *(it.texts for it in self.services.values()))
        return chain(*self.data.commands, *self.verify.provoke, _texts_in(self.inject), *changes)


def _texts_in(value: object) -> Iterator[str]:
    """A commit's message is the one text that is never filled in."""
    if isinstance(value, dict):
        value = [it for name, it in value.items() if not name.endswith("message")]
    if isinstance(value, list):
        yield from chain.from_iterable(map(_texts_in, value))
    elif isinstance(value, str):
        yield value
