"""The revisions that a fix is compared with."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from forge.behaviour.rehearsal import Revision
from forge.drill.drill import Drill
from forge.drill.harm.sound_runs import has_run, sound_run
from forge.incident.ci.change import Change, Protection
from forge.stack.git.history import read_patch
from forge.stack.git.repository import DoesNotApply, Repository
from forge.stack.runtimes.runtime import Release
from forge.store import write_atomic
from forge.timeline.operations import in_force, operations
from forge.usecase.model import is_script

Settings = Mapping[str, Mapping[str, str | None]]
HEALTHY, FAULTY = "the healthy revision", "the faulty revision"


@dataclass(frozen=True)
class Revisions:
    drill: Drill
    # The fix's, which may not be deployed yet. With none, the one that is.
    commit: str | None = None

    @cached_property
    def fix(self) -> Release:
        running, _ = self.drill.stack.supervisor.running()
        return replace(running, commit=self.commit or running.commit)

    @cached_property
    def ran_commands(self) -> bool:
        """Whether the responder did."""
        done = operations(in_force(self.drill.stack.run.timeline.read()))
        return any(it.verb == "exec" for it in done)

    @cached_property
    def left(self) -> Path:
        """A copy of the data as the fix has left it."""
        return self.drill.stack.supervisor.keep_data()

    @property
    def at_hand(self) -> bool:
        """Whether the good revision is known without a drill of its own."""
        return all(has_run(self.drill, it) for it in self.solutions[:1] if is_script(it))

    @cached_property
    def healthy(self) -> Release:
        origin = Repository(self.drill.stack.layout.origin)
        return self.drill.healthy or Release(origin, origin.resolve())

    @cached_property
    def good(self) -> tuple[Revision, bool]:
        """With whether it works only without the fault, since its code does not mend that."""
        healthy = Revision(HEALTHY, self.healthy), True
        revision, ran_commands = next(self.sound(), healthy)
        # No fix mends another team's fault, so there it is what a revision has to cope with.
        return revision, ran_commands and self.drill.scenario.spec.expected.outcome == "fix"

    @cached_property
    def solutions(self) -> list[Path]:
        """The reference fix first. A patch that does not apply is for `certify` to report."""
        return [it for it in self.drill.scenario.solutions if is_script(it) or self._applies(it)]

    @property
    def may_go_back(self) -> bool:
        return not self.drill.scenario.spec.expected.fix_forward

    def way_back(self) -> Path:
        """A patch from the faulty revision to the healthy one."""
        stack = self.drill.stack
        back = stack.repository.diff(self.drill.faulty.commit, self.healthy.commit)
        write_atomic(path := stack.layout.run / "way-back.patch", back)
        return path

    @cached_property
    def same_as(self) -> str | None:
        """A revision with the fix's code and settings, whose answers are not the responder's."""
        known = {HEALTHY: self.healthy} if self.may_go_back else {}
        known[FAULTY] = self.drill.faulty
        patches = (it for it in self.solutions if not is_script(it))
        known |= {_name(it): self._patched(read_patch(it), self.drill.faulty.env) for it in patches}
        own = self._identity(self.fix)
        if name := next((name for name, it in known.items() if self._identity(it) == own), None):
            return name
        good, _ = self.good
        return good.name if self._identity(good.release) == own else None

    def sound(self) -> Iterator[tuple[Revision, bool]]:
        """Each with whether it ran commands besides."""
        for path in self.solutions:
            if not is_script(path):
                patch, env, ran_commands = read_patch(path), self.drill.faulty.env, False
            elif (run := sound_run(self.drill, path)).passed:
                patch, env, ran_commands = run.patch, run.env, bool(run.commands)
            else:
                continue
            release = self._patched(patch, env)
            self.drill.stack.install(release.repository, release.commit)
            yield Revision(_name(path), release), ran_commands

    def among(self, release: Release, others: Settings) -> Release:
        """With these settings for other teams' services."""
        services = self.drill.stack.use_case.spec.services
        env = {name: it for name, it in release.env.items() if not services[name].stand_in}
        env |= {name: it for name, it in others.items() if services[name].stand_in}
        return replace(release, env=env)

    def _applies(self, patch: Path) -> bool:
        with suppress(DoesNotApply):
            return bool(
                self.drill.stack.repository.patched(self.drill.faulty.commit, read_patch(patch), "")
            )
        return False

    def _patched(self, patch: bytes, env: Settings) -> Release:
        stack, base = self.drill.stack, self.drill.faulty.commit
        protection = Protection.of(stack.use_case, self.drill.scenario.spec.verify.unprotected)
        tree = stack.repository.patched(base, patch, "A sound fix")
        deployed = Change.of(stack.repository, base, tree, protection).deployed
        commit = stack.repository.commit(deployed, base, "Fix")
        return replace(self.drill.faulty, commit=commit, env=env)

    def _identity(self, release: Release) -> object:
        services = self.drill.stack.use_case.spec.services
        settings = {
            (name, key, value)
            for name, own in release.env.items()
            for key, value in own.items()
            if not services[name].stand_in and value != services[name].env.get(key)
        }
        scaled = {it for it in release.instances.items() if it[1] != services[it[0]].instances}
        return release.repository.tree_of(release.commit), settings, scaled


def _name(solution: Path) -> str:
    return f"solution/{solution.name}"
