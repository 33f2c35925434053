"""A responder's place of work: its clone, its view of the stack, and the way to submit."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from forge.agents import egress
from forge.agents.access import THIS_MACHINE, Access
from forge.agents.ops import Operator, OpsChannel
from forge.agents.outbox import Outbox
from forge.agents.submission import Submission
from forge.errors import BadInput, CannotJudge
from forge.stack.git.repository import Repository
from forge.stack.git.snapshot import snapshot
from forge.stack.launcher import Launcher
from forge.stack.layout import remove
from forge.stack.ports import url
from forge.stack.processes import Child
from forge.stack.sandbox.bridge import NO_SANDBOX
from forge.stack.sandbox.policy import APP, SYSTEM, Mount, Policy
from forge.store import read_json, write_json
from forge.usecase.messages import require_known

ON_CALL = "/run/on-call"
# In its folder: the clone, a person's submission, and the mark that a person has had a shell.
WORKSPACE, SUBMISSION, BY_A_PERSON = "app", "submission.json", "by-a-person"
# Time for an agent to end by itself after it submits, and finish its transcript.
LINGER_SECONDS = 10
MOST_PLACES, LONGEST_PLACE = 20, 300


@dataclass(frozen=True)
class CommandEnd:
    """How one command in the work area ended: with an exit code, or stopped for a reason."""

    outcome: int | str
    submission: Submission | None
    # Why `submit` was last refused, if it was.
    refusal: str = ""


@dataclass(frozen=True)
class WorkArea:
    folder: Path
    registry: Path
    repository: Repository
    base: str
    launcher: Launcher
    # What of the running stack it may read and reach, and the variables that say where.
    shown: Sequence[Mount] = ()
    reaches: Sequence[int] = ()
    env: Mapping[str, str] | None = None
    operator: Operator | None = None
    # What `--cause` may name. With none, anything.
    causes: Sequence[str] = ()
    # For a port that it reaches, the one that answers in its place.
    detours: Mapping[int, int] = field(default_factory=dict)

    @property
    def workspace(self) -> Mount:
        return Mount(self.folder / WORKSPACE, APP)

    @property
    def outbox(self) -> Mount:
        return Mount(self.folder / "outbox", f"{ON_CALL}/outbox", writable=True)

    @property
    def messages(self) -> Outbox:
        return Outbox(self.outbox.host)

    @property
    def tools(self) -> Mount:
        return Mount(self.folder / "bin", f"{ON_CALL}/bin")

    def seen(self, mount: Mount) -> str:
        return self.launcher.sandbox.seen(mount)

    def prepare(self, brief: str) -> None:
        """Work that is already there stays."""
        if not self.tools.host.exists():
            remove(self.folder)
            self.outbox.host.mkdir(parents=True)
            self.repository.check_out(self.workspace.host)
            (home := self.folder / "scratch/home").mkdir(parents=True)
            (home / ".gitconfig").write_text(
                "[user]\nname = On Call\nemail = on-call@example.com\n"
            )
            self.tools.host.mkdir()
            for name in ("submit", "ops") if self.operator else ("submit",):
                script = Path(__file__).with_name(f"{name}.sh")
                (tool := self.tools.host / name).write_bytes(script.read_bytes())
                tool.chmod(0o755)
        (self.tools.host / "brief.md").write_text(brief, encoding="utf-8")

    def clear(self) -> None:
        remove(self.folder)

    @contextmanager
    def policy(
        self, access: Access, terminal: bool = False, contacts: egress.Contacts | None = None
    ) -> Iterator[Policy]:
        tools = self.seen(self.tools)
        env = {
            **(self.env or {}),
            "SUBMIT_CMD": f"{tools}/submit",
            "BRIEF_PATH": f"{tools}/brief.md",
            "TRANSCRIPT_PATH": f"{self.seen(self.outbox)}/transcript.json",
        }
        local = [port for host, port in access.hosts if host in THIS_MACHINE]
        reaches, mounts = [*self.reaches, *local], access.mounts
        if self.launcher.sandbox.name != "docker":
            mounts = tuple(it for it in mounts if not any(map(it.is_relative_to, SYSTEM)))
        lasting = Mount(self.folder / "scratch/var-tmp", "/var/tmp", writable=True)
        lasting.host.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            detours = {
                port: stack.enter_context(egress.forwarder(port, contacts))
                for port in local
                if contacts
            }
            if remote := [(host, port) for host, port in access.hosts if host not in THIS_MACHINE]:
                reaches.append(port := stack.enter_context(egress.proxy(remote, contacts)))
                proxies = dict.fromkeys(("http_proxy", "https_proxy"), url(port))
                proxies["no_proxy"] = ",".join(THIS_MACHINE)
                env |= proxies | {name.upper(): value for name, value in proxies.items()}
            nodes = [str(path.parent) for path in mounts if path.name == "node"]
            policy = Policy(
                self.workspace.host,
                self.folder / "scratch",
                mounts=[
                    *self.shown,
                    self.tools,
                    self.outbox,
                    lasting,
                    *map(Mount.in_place, mounts),
                ],
                path=[tools, *nodes],
                reaches=sorted(set(reaches)),
                terminal=terminal,
                env=env | dict(access.env),
                detours={**self.detours, **detours},
            )
            yield self.launcher.with_dependencies(policy)

    def work(
        self,
        policy: Policy,
        argv: Sequence[str],
        seconds: float,
        check: Callable[[Child], str | None] = lambda _: None,
        linger: float = LINGER_SECONDS,
        **streams: Any,
    ) -> CommandEnd:
        """Run one command. What it submits is the workspace at that moment, with all held still."""
        box, submission, leave_by, refusal = self.messages, None, 0.0, ""

        def held_still() -> Submission:
            with child.identity.paused():
                return self.freeze(box.text("note"), box.text("rca"))

        def take() -> None:
            nonlocal submission, leave_by, refusal
            try:
                cause = self.checked_cause(box.text("cause", 200))
                where = checked_places(box.text("where").splitlines())
                escalate, false_alarm = box.holds("escalate"), box.holds("false-alarm")
                submission = replace(
                    held_still(),
                    cause=cause,
                    where=where,
                    escalate=escalate,
                    false_alarm=false_alarm,
                )
            except BadInput as error:
                box.remove("submitted")
                return box.write("refused", refusal := str(error))
            leave_by = time.monotonic() + linger
            return box.write("received", submission.left_out_notice)

        def watch() -> str | None:
            if submission and time.monotonic() > leave_by:
                return "was stopped after it submitted"
            if not (submission or ops.busy) and box.holds("submitted"):
                take()
            ops.serve_next(bool(submission))
            return check(child)

        ops = OpsChannel(box, self.operator, held_still)
        launch = replace(self.launcher.sandbox.launch(policy, argv), disk=policy.disk)
        child = Child(self.registry, launch, True, **streams)
        outcome = child.finish(seconds, watch)
        ops.close()
        if outcome == NO_SANDBOX and self.launcher.sandbox.name != "none":
            raise CannotJudge("The responder's sandbox could not be built.")
        if not submission and box.holds("submitted"):
            take()
        return CommandEnd(outcome, submission, refusal)

    def freeze(self, note: str, rca: str) -> Submission:
        """Raises Unsubmittable, and the responder may then try again."""
        tree, ignored = snapshot(self.repository, self.workspace.host, self.base)
        return Submission(tree, note, rca, ignored)

    def checked_cause(self, named: str | None) -> str | None:
        """An instance stands for its service."""
        if named and self.causes:
            require_known("--cause", "service", named := named.partition("/")[0], self.causes)
        return named or None

    def leave(self, submission: Submission) -> None:
        """Keep a person's submission, out of the sandbox's reach, until a run takes it."""
        if self.tools.host.exists():
            write_json(self.folder / SUBMISSION, asdict(submission))

    def left(self) -> Submission | None:
        return read_submission(self.folder)


def checked_places(named: Iterable[str]) -> tuple[str, ...]:
    places = tuple(dict.fromkeys(filter(None, map(str.strip, named))))
    if len(places) > MOST_PLACES or any(len(it) > LONGEST_PLACE for it in places):
        raise BadInput(f"--where takes up to {MOST_PLACES} places, of {LONGEST_PLACE} characters.")
    return places


def read_submission(folder: Path) -> Submission | None:
    return Submission(**read_json(folder / SUBMISSION)) if (folder / SUBMISSION).exists() else None
