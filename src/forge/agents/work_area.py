"""A responder's place of work: its clone, its view of the stack, and the way to submit."""

import os
import stat
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from forge.agents import egress
from forge.agents.access import THIS_MACHINE, Access
from forge.errors import CannotJudge
from forge.stack.git.repository import Repository, Unsubmittable
from forge.stack.launcher import Launcher
from forge.stack.layout import remove
from forge.stack.ports import url
from forge.stack.processes import Child
from forge.stack.sandbox.bridge import NO_SANDBOX
from forge.stack.sandbox.policy import APP, Mount, Policy
from forge.store import read_json, write_json

MAX_TEXT_BYTES = 1 << 20
ON_CALL = "/run/on-call"
# Time for an agent to end by itself after it submits, and finish its transcript.
LINGER_SECONDS = 10
MOST_NAMED = 20


@dataclass(frozen=True)
class Submission:
    tree: str
    note: str = ""
    rca: str = ""
    # What .gitignore kept out of the tree.
    left_out: Sequence[str] = ()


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

    @property
    def workspace(self) -> Mount:
        return Mount(self.folder / "app", APP)

    @property
    def outbox(self) -> Mount:
        return Mount(self.folder / "outbox", f"{ON_CALL}/outbox", writable=True)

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
            (submit := self.tools.host / "submit").write_bytes(_SUBMIT.read_bytes())
            submit.chmod(0o755)
        (self.tools.host / "brief.md").write_text(brief, encoding="utf-8")

    def clear(self) -> None:
        remove(self.folder)

    @contextmanager
    def policy(self, access: Access, terminal: bool = False) -> Iterator[Policy]:
        tools = self.seen(self.tools)
        env = {
            **(self.env or {}),
            "SUBMIT_CMD": f"{tools}/submit",
            "BRIEF_PATH": f"{tools}/brief.md",
            "TRANSCRIPT_PATH": f"{self.seen(self.outbox)}/transcript.json",
        }
        reaches = [*self.reaches, *(port for host, port in access.hosts if host in THIS_MACHINE)]
        with ExitStack() as stack:
            if remote := [(host, port) for host, port in access.hosts if host not in THIS_MACHINE]:
                reaches.append(port := stack.enter_context(egress.proxy(remote)))
                proxies = dict.fromkeys(("http_proxy", "https_proxy"), url(port))
                proxies["no_proxy"] = ",".join(THIS_MACHINE)
                env |= proxies | {name.upper(): value for name, value in proxies.items()}
            nodes = [str(path.parent) for path in access.mounts if path.name == "node"]
            policy = Policy(
                self.workspace.host,
                self.folder / "scratch",
                mounts=[*self.shown, self.tools, self.outbox, *map(Mount.in_place, access.mounts)],
                path=[tools, *nodes],
                reaches=sorted(set(reaches)),
                terminal=terminal,
                env=env | dict(access.env),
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
        child = Child(self.registry, self.launcher.sandbox.launch(policy, argv), True, **streams)
        submission, leave_by, refusal = None, 0.0, ""

        def take() -> None:
            nonlocal submission, leave_by, refusal
            try:
                with child.identity.paused():
                    submission = self.freeze(self.read("note"), self.read("rca"))
            except Unsubmittable as error:
                with suppress(OSError):
                    (self.outbox.host / "submitted").unlink()
                return self._reply("refused", refusal := str(error))
            leave_by = time.monotonic() + linger
            return self._reply("received", left_out_notice(submission))

        def watch() -> str | None:
            if submission:
                return (
                    "was stopped after it submitted"
                    if time.monotonic() > leave_by
                    else check(child)
                )
            if self._asked_to_submit():
                take()
            return check(child)

        outcome = child.finish(seconds, watch)
        if outcome == NO_SANDBOX and self.launcher.sandbox.name != "none":
            raise CannotJudge("The responder's sandbox could not be built.")
        if not submission and self._asked_to_submit():
            take()
        return CommandEnd(outcome, submission, refusal)

    def freeze(self, note: str, rca: str) -> Submission:
        """Raises Unsubmittable, and the responder may then try again."""
        tree, ignored = self.repository.snapshot(self.workspace.host, self.base)
        return Submission(tree, note, rca, ignored)

    def read(self, name: str, limit: int = MAX_TEXT_BYTES) -> str:
        """A text from the outbox. A link or a pipe left in its place reads as nothing."""
        with suppress(OSError):
            descriptor = os.open(self.outbox.host / name, os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                if stat.S_ISREG(os.fstat(descriptor).st_mode):
                    return os.read(descriptor, limit).decode(errors="replace")
            finally:
                os.close(descriptor)
        return ""

    def leave(self, submission: Submission) -> None:
        """Keep a person's submission, out of the sandbox's reach, until a run takes it."""
        write_json(self.folder / "submission.json", asdict(submission))

    def left(self) -> Submission | None:
        path = self.folder / "submission.json"
        return Submission(**read_json(path)) if path.exists() else None

    def _asked_to_submit(self) -> bool:
        return os.path.lexists(self.outbox.host / "submitted")

    def _reply(self, name: str, text: str) -> None:
        """Whole or not at all, and through no link that the responder left there."""
        (draft := self.folder / "reply").write_bytes(os.fsencode(text))
        with suppress(OSError):
            draft.replace(self.outbox.host / name)


def left_out_notice(submission: Submission) -> str:
    names, more = (
        submission.left_out[:MOST_NAMED],
        ["..."] * (len(submission.left_out) > MOST_NAMED),
    )
    return f"Left out, because .gitignore names them: {', '.join([*names, *more])}" if names else ""


_SUBMIT = Path(__file__).with_name("submit.sh")
