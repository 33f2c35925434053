"""The runtime in which each service is a process, started from its `command`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from forge.errors import BadInput
from forge.stack import ci_reports, dependencies
from forge.stack.addresses import Addresses
from forge.stack.databases.table import as_processes
from forge.stack.launcher import Launcher
from forge.stack.layout import Layout, copy, remove, renew
from forge.stack.monitor import spans
from forge.stack.ports import is_open, url
from forge.stack.processes import Launch
from forge.stack.runtimes.runtime import Release, WillNotStart
from forge.stack.sandbox.bridge import NO_SANDBOX
from forge.stack.sandbox.policy import DATA, Mount, Policy
from forge.usecase.order import private_services
from forge.usecase.placeholders import escape, fill
from forge.usecase.schema import Service, StackFile


@dataclass(frozen=True)
class ProcessInstance:
    """A service's own copy of its code, under the policy that its commands run in."""

    launcher: Launcher
    policy: Policy
    data: Path
    name: str | None = None
    command: Sequence[str] = ()
    prepare: Sequence[Sequence[str]] = ()

    def before(self, command: Sequence[str]) -> Launch:
        return self.launcher.launch(command, self.policy, self.data, self.name)

    def main(self) -> Launch:
        policy = replace(self.policy, listens=self._own_ports)
        return self.launcher.launch(self.command, policy, self.data, self.name)

    def beside(self, command: Sequence[str]) -> Launch:
        # A bridged port always accepts, which a check that only connects would take for ready.
        policy = replace(
            self.policy, reaches=[*self.policy.reaches, *filter(is_open, self._own_ports)]
        )
        return self.launcher.launch(command, policy, self.data, self.name)

    def settings(self) -> Mapping[str, str]:
        values = self.launcher.values(Mount(self.data, DATA), self.name)
        return {key: fill(text, values) for key, text in self.policy.env.items()}

    def may_listen(self) -> bool:
        return True

    def checks(self) -> Sequence[Sequence[str]]:
        return ()

    def blame(self, code: int) -> str | None:
        unbuilt = code == NO_SANDBOX and self.launcher.sandbox.name != "none"
        return "its sandbox could not be built" if unbuilt else None

    def discard(self) -> None:
        self.launcher.give_back(self.policy.folder)
        remove(self.policy.scratch)

    @property
    def _own_ports(self) -> list[int]:
        at = self.launcher.addresses
        return sorted({at.services[self.name], at.metrics[self.name]}) if self.name else []


@dataclass(frozen=True)
class ProcessRuntime:
    spec: StackFile
    layout: Layout
    launcher: Launcher
    ci: bool = False
    jobs: Sequence[str] = ()

    @cached_property
    def services(self) -> Mapping[str, Service]:
        return as_processes(self.spec, self.launcher.folder)

    def build(self, name: str, release: Release, number: int = 1) -> ProcessInstance:
        spec, data = release.service(name, self.services[name]), self.layout.data
        at = self.launcher.addresses.of_instance(name, number)
        launcher = replace(self.launcher, addresses=at)
        folder = self.layout.releases / os.urandom(4).hex()
        if spec.from_workspace:
            launcher = _export(launcher, release, folder / "app")
        elif spec.source:
            copy(launcher.folder / spec.source, folder / "app")
        else:
            (folder / "app").mkdir(parents=True)
        if spec.third_party:
            # A database runs what its clients tell it to, so it is confined as they are.
            launcher = launcher.for_installed_programs()
        elif spec.source:
            launcher = launcher.unconfined()
        if not spec.shares_data:
            (data := self.layout.stores / name).mkdir(0o700, parents=True, exist_ok=True)
        reaches = [port for other, port in at.services.items() if other != name]
        given = {**spec.env, **release.env.get(name, {})}
        env = {key: text for key, text in given.items() if text is not None}
        policy = Policy(folder / "app", folder, reaches=reaches, env=env)
        policy = self._among([name, *self.services], policy, at)
        if at.spans and not spec.third_party:
            env |= spans.redirected(env, url(at.spans))
            usual = {spans.USUAL_PORT: at.spans, **policy.usual_ports}
            policy = replace(policy, reaches=[*reaches, at.spans], env=env, usual_ports=usual)
        if (clock := launcher.clock) and spec.from_workspace:
            env |= clock.env(escape(launcher.sandbox.seen(clock.mount)), env)
            policy = replace(policy, mounts=[clock.mount], env=env)
        if launcher.sandbox.name == "bubblewrap":
            policy = replace(policy, router=at.router, caller=name)
        elif launcher.sandbox.name == "docker":
            policy = replace(policy, detours=at.detours(name))
        else:
            launcher = replace(launcher, addresses=at.seen_by(name))
        assert spec.command
        return ProcessInstance(launcher, policy, data, name, spec.command, spec.prepare)

    def for_ci(self, release: Release, log: Path, reports: Path) -> ProcessInstance:
        folder, at = self.layout.releases / "ci", self.launcher.addresses
        launcher = _export(self.launcher, release, folder / "app")
        others = [name for name, service in self.services.items() if not service.from_workspace]
        reaches = [at.services[name] for name in others if name in at.services]
        mount, env = Mount(reports, ci_reports.INSIDE, writable=True), self.spec.ci.env
        env = env | ci_reports.reporting_env(escape(self.launcher.sandbox.seen(mount)), env)
        policy = Policy(folder / "app", folder, [mount], reaches=reaches, env=env)
        policy = self._among(private_services(self.spec, self.services), policy, at)
        return ProcessInstance(launcher, policy, self.layout.data)

    def _among(self, names: Sequence[str], policy: Policy, at: Addresses) -> Policy:
        """With these services under their names and on their usual ports. Earlier ones go first."""
        ports = ((self.services[it].usual_port, at.services.get(it)) for it in reversed(names))
        usual = {inside: port for inside, port in ports if inside and port}
        return replace(policy, hosts=sorted({*names}), usual_ports=usual)

    def links(self) -> set[tuple[str, str]]:
        """Bubblewrap gives a service a link to every other. Elsewhere, to those that it names."""
        confined = self.launcher.sandbox.name == "bubblewrap"
        return {
            (caller, callee)
            for caller, it in self.services.items()
            for callee in self.services
            if (confined and not it.stand_in)
            or (caller, callee) in self.launcher.addresses.entrances
        }

    def lost(self) -> list[str]:
        return []

    def trouble(self) -> str | None:
        return self.launcher.sandbox.trouble()

    def renew_data(self) -> None:
        for folder in self.layout.all_data:
            renew(folder)

    def save_data(self, copy_in: Path) -> None:
        for folder in self.layout.all_data:
            copy(folder, copy_in / folder.name)

    def load_data(self, copy_in: Path) -> None:
        for folder in self.layout.all_data:
            copy(copy_in / folder.name, folder)

    def forget(self, keep: Sequence[Release]) -> None:
        pass

    def close(self) -> None:
        self.launcher.give_back(self.layout.releases / "ci/app")


def _export(launcher: Launcher, release: Release, folder: Path) -> Launcher:
    launcher.export(release.repository, release.commit, folder)
    try:
        return dependencies.at(launcher, folder)
    except BadInput as error:
        raise WillNotStart(f"its dependencies cannot be installed:\n{error}") from None
