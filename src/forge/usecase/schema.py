"""The keys of stack.toml and scenario.toml."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

AGE = re.compile(r"(\d+(?:\.\d+)?)([mhd])")
AGE_UNITS = {"m": 60, "h": 3600, "d": 86400}


def age_seconds(age: str) -> float:
    found = AGE.fullmatch(age)
    if not found:
        raise ValueError('write an age as "45m", "6h" or "12d"')
    return float(found[1]) * AGE_UNITS[found[2]]


def _age(age: str) -> str:
    age_seconds(age)
    return age


def _inside(path: str) -> str:
    clean = PurePosixPath(path)
    if clean.is_absolute() or ".." in clean.parts or not clean.parts:
        raise ValueError("must be a path inside the workspace")
    return str(clean)


def _url_path(path: str) -> str:
    if not re.fullmatch(r"/[!-~]*", path):
        raise ValueError('must be a URL path, such as "/health"')
    return path


def _name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name, re.ASCII):
        raise ValueError("use letters, digits, dots, dashes and underscores")
    return name


def _words(command: object) -> object:
    if isinstance(command, str):
        raise ValueError('a command is a list of words, such as ["{python}", "server.py"]')
    return command


def _as_text(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


Age = Annotated[str, AfterValidator(_age)]
Command = Annotated[list[str], Field(min_length=1), BeforeValidator(_words)]
Environment = dict[str, Annotated[str, BeforeValidator(_as_text)]]
Name = Annotated[str, AfterValidator(_name)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Rate = Annotated[float, Field(gt=0, le=2000)]
UrlPath = Annotated[str, AfterValidator(_url_path)]
WorkspacePath = Annotated[str, AfterValidator(_inside)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)


class PastCommit(Table):
    message: str
    age: Age
    paths: list[WorkspacePath] = []


class Workspace(Table):
    source: str
    protected: list[WorkspacePath] = []
    requirements: WorkspacePath | None = None
    history: list[PastCommit] = []
    memory_mb: Positive = 4096
    own_words: list[str] = []


class Service(Table):
    source: str | None = None
    prepare: list[Command] = []
    command: Command
    env: Environment = {}
    ready: UrlPath
    ready_timeout_seconds: Positive = 30
    metrics: UrlPath | None = None

    @property
    def from_workspace(self) -> bool:
        return self.source is None


class Ci(Table):
    commands: list[Command] = Field(min_length=1)
    env: Environment = {}
    timeout_seconds: Positive = 300


class Load(Table):
    service: str
    journey: str
    rate: Rate
    slo_seconds: Positive
    timeout_seconds: Positive | None = None

    @property
    def patience_seconds(self) -> float:
        """How long a user waits before the journey counts as wrong."""
        return self.timeout_seconds or max(3, 10 * self.slo_seconds)


class Monitor(Table):
    rules: list[str] = Field(min_length=1)
    interval_seconds: Annotated[float, Field(ge=0.05, le=60)] = 0.25
    ambient_service: str | None = None


class StackFile(Table):
    default_scenario: str | None = None
    workspace: Workspace
    services: dict[Name, Service] = Field(min_length=1)
    ci: Ci
    load: Load
    monitor: Monitor


class FaultCommit(Table):
    patch: str
    message: str
    age: Age = "20m"


class Inject(Table):
    patch: str | None = None
    commit_message: str | None = None
    commits: list[FaultCommit] = []
    env: dict[str, Environment] = {}
    commands: list[Command] = []

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not (self.patch or self.commits or self.env or self.commands):
            raise ValueError("give a patch, commits, env or commands")
        if self.commit_message and not self.patch:
            raise ValueError("commit_message goes with patch")
        ages = [age_seconds(commit.age) for commit in self.history]
        if ages != sorted(ages, reverse=True):
            raise ValueError("list the commits from the oldest to the newest")
        return self

    @property
    def history(self) -> list[FaultCommit]:
        if not self.patch:
            return self.commits
        message = self.commit_message or "Update the service"
        age = min(["20m", *(commit.age for commit in self.commits)], key=age_seconds)
        return [*self.commits, FaultCommit(patch=self.patch, message=message, age=age)]


class Data(Table):
    commands: list[Command] = []


class LoadChanges(Table):
    service: str | None = None
    journey: str | None = None
    rate: Rate | None = None
    slo_seconds: Positive | None = None
    timeout_seconds: Positive | None = None


class Expected(Table):
    alert: str
    also: list[str] = []


class Determinism(Table):
    confirm_fire_timeout_seconds: Positive = 30
    max_clear_seconds: Positive = 10
    sustained_clear_seconds: Positive = 5


class Verify(Table):
    services: list[str] = []
    alive: str | None = None


class ScenarioFile(Table):
    title: str
    difficulty: Literal["easy", "medium", "hard"] = "medium"
    data: Data = Field(default_factory=Data)
    inject: Inject
    load: LoadChanges = Field(default_factory=LoadChanges)
    expected: Expected
    determinism: Determinism = Field(default_factory=Determinism)
    verify: Verify = Field(default_factory=Verify)
