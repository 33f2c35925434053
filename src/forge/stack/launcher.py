"""How to start a command of a use case: with its placeholders filled, confined or not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from forge.stack.addresses import NO_STACK, Addresses
from forge.stack.install.environment import Environment
from forge.stack.install.npm import NodeModules
from forge.stack.install.packages import Installation, installations
from forge.stack.processes import Launch
from forge.stack.runtimes.compose.project import Project
from forge.stack.sandbox.policy import APP, DATA, VENV, Mount, Policy, Sandbox, Unconfined
from forge.stack.secrets import Secrets
from forge.usecase.model import UseCase
from forge.usecase.placeholders import fill


@dataclass(frozen=True)
class Launcher:
    sandbox: Sandbox
    environment: Environment
    addresses: Addresses
    # What the use case's commands need from outside the workspace.
    folder: Path = field(default_factory=Path)
    programs: Sequence[Path] = ()
    vendored: Sequence[Path] = ()
    secrets: Secrets = field(default_factory=Secrets)
    # Where the services run in containers. A responder's own shell never does.
    project: Project | None = None
    installed: Sequence[Installation] = ()

    @classmethod
    def of(
        cls,
        use_case: UseCase,
        sandbox: Sandbox,
        at: Addresses = NO_STACK,
        project: Project | None = None,
    ) -> "Launcher":
        modules = NodeModules.of(use_case)
        vendored = [*use_case.vendored, *([modules.folder] if modules else [])]
        own = use_case.folder, use_case.programs, vendored, Secrets.of(use_case)
        return cls(sandbox, Environment.of(use_case), at, *own, project, installations(use_case))

    @property
    def runtime(self) -> str:
        return "compose" if self.project else "processes"

    @property
    def in_containers(self) -> bool:
        return bool(self.project) or self.sandbox.name == "docker"

    def unconfined(self) -> "Launcher":
        """For code that the use case's author wrote, which no responder can change."""
        return replace(self, sandbox=Unconfined(), vendored=())

    def for_installed_programs(self) -> "Launcher":
        """Confined, unless the sandbox is a container, which lacks this machine's programs."""
        sandbox = self.sandbox if self.sandbox.name == "bubblewrap" else Unconfined()
        return replace(self.unconfined(), sandbox=sandbox)

    def with_dependencies(self, policy: Policy) -> Policy:
        """The policy, with the use case's Python, programs and vendored folders in it."""
        programs = [Mount.in_place(path) for path in self.programs]
        bins = [it.host / "bin" if (it.host / "bin").is_dir() else it.host for it in programs]
        path = [*policy.path, f"{self.sandbox.seen(self._venv)}/bin", *map(str, bins)]
        vendored = [Mount(it, f"{APP}/{it.name}") for it in self.vendored]
        for mount in vendored:
            place = policy.folder / mount.host.name
            if self.sandbox.name != "none":
                place.mkdir(exist_ok=True)
            elif not place.exists():
                place.symlink_to(mount.host)
        mounts = [self._venv, *programs, *vendored, *policy.mounts]
        return self._with_packages(replace(policy, mounts=mounts, path=path))

    def _with_packages(self, policy: Policy) -> Policy:
        mounts, path, libraries = list[Mount](), list[str](), list[str]()
        for it in self.installed:
            mount = Mount(it.root, f"/opt/{it.name}") if it.unpacked else Mount.in_place(it.root)
            mounts += [mount] * (not it.root.is_relative_to("/usr") and mount not in mounts)
            seen = Path(self.sandbox.seen(mount))
            path.append(str(seen / it.bin.relative_to(it.root)))
            libraries += (str(seen / folder.relative_to(it.root)) for folder in it.libraries)
        env = {"LD_LIBRARY_PATH": ":".join(libraries)} if libraries else {}
        return replace(
            policy,
            mounts=[*mounts, *policy.mounts],
            path=list(dict.fromkeys([*policy.path, *path])),
            env={**env, **policy.env},
        )

    @property
    def _venv(self) -> Mount:
        return Mount(self.sandbox.environment(self.environment).folder, VENV)

    def values(self, data: Mount, service: str | None = None) -> Mapping[str, str]:
        seen = self.sandbox.seen
        own = {"python": f"{seen(self._venv)}/bin/python", "data": seen(data)}
        return self.addresses.values(service) | own | self.secrets.placeholders

    def launch(
        self,
        command: Sequence[str],
        policy: Policy,
        data: Path,
        service: str | None = None,
        **placeholders: str,
    ) -> Launch:
        mount = Mount(data, DATA, writable=True)
        values = {**self.values(mount, service), **placeholders}
        env = {key: fill(text, values) for key, text in policy.env.items()}
        policy = self.with_dependencies(replace(policy, mounts=[*policy.mounts, mount], env=env))
        launch = self.sandbox.launch(policy, [fill(word, values) for word in command])
        return replace(launch, masker=self.secrets.masker)
