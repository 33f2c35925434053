"""The runtime in which each service is a container, made from the use case's Compose file."""

import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from forge.environment import inherited
from forge.errors import CannotJudge
from forge.processes.process import ending
from forge.stack import ci_reports, logs
from forge.stack.disk import DiskLimit
from forge.stack.docker_engine import Container
from forge.stack.launcher import Launcher
from forge.stack.layout import Layout, copy, remove, renew
from forge.stack.monitor import spans
from forge.stack.ports import LOOPBACK
from forge.stack.processes import MOST_THREADS, Child, Launch
from forge.stack.runtimes.compose import given_files
from forge.stack.runtimes.compose.definition import Rewriter
from forge.stack.runtimes.compose.links import SPANS_HOST, ContainerLinks, pairs, senders
from forge.stack.runtimes.compose.project import Definition, Project, escaped, within
from forge.stack.runtimes.runtime import Release, WillNotStart
from forge.stack.sandbox.policy import DATA
from forge.usecase.placeholders import escape, fill, used
from forge.usecase.schema import Service, StackFile

BUILD_SECONDS = 1500
CREATE_SECONDS = 120
BUILD_LINES = 40
# Without it a container has no route beyond this machine, and its published ports still work.
NO_WAY_OUT = "com.docker.network.bridge.enable_ip_masquerade=false"


@dataclass
class ContainerInstance:
    """A service's image, and the definition that its containers are made from."""

    runtime: "ComposeRuntime"
    name: str
    document: Definition = field(repr=False)
    values: Mapping[str, str] = field(repr=False)
    folder: Path
    container: str = ""
    number: int = 1
    prepare: Sequence[Sequence[str]] = ()

    @property
    def service(self) -> Definition:
        found: Definition = self.document["services"][self.name]
        return found

    def before(self, command: Sequence[str]) -> Launch:
        alone = {"command": [], "init": True, "ports": [], "healthcheck": {"disable": True}}
        return self._created(alone | {"entrypoint": [fill(it, self.values) for it in command]})

    def main(self) -> Launch:
        launch = self._created({})
        self.container = launch.argv[-1]
        return launch

    def beside(self, command: Sequence[str]) -> Launch:
        words = [fill(word, self.values) for word in command]
        return self.runtime.docker("exec", "--interactive", self.container, *words)

    def settings(self) -> Mapping[str, str]:
        return {key: text for key, text in self.service["environment"].items() if text is not None}

    def may_listen(self) -> bool:
        tables = "/proc/net/tcp", "/proc/net/tcp6"
        done = self.runtime.engine.run("exec", self.container, "cat", *tables)
        listening = rf":{int(self.values['port']):04X} 0+:0000 0A"
        # An image may have no `cat`.
        return done.returncode in (126, 127) or bool(re.search(listening, done.stdout))

    def checks(self) -> Sequence[Sequence[str]]:
        check = self.service.get("healthcheck", {})
        kind, *words = ["NONE"] if check.get("disable") else check.get("test") or ["NONE"]
        commands = {"CMD": [words], "CMD-SHELL": [["sh", "-c", *words]]}.get(kind, [])
        return [[escape(word) for word in command] for command in commands]

    def blame(self, code: int) -> str | None:
        return self.runtime.trouble()

    def discard(self) -> None:
        remove(self.folder)

    def _created(self, changes: Definition) -> Launch:
        runtime = self.runtime
        name = f"{runtime.own.named(self.name)}_{os.urandom(2).hex()}"
        service: Definition = self.service | changes | {"container_name": name}
        key = self.name
        if self.number > 1:
            # Under the same name, Compose would put it in the first one's place.
            key, networks = f"{self.name}.{self.number}", service["networks"].items()
            service["networks"] = {
                it: {"aliases": [*how["aliases"], self.name]} for it, how in networks
            }
        document = self.document | {"services": {key: service}}
        runtime.provide(document)
        if said := runtime.compose(document, CREATE_SECONDS, "up", "--no-start"):
            raise CannotJudge(f"Compose cannot make its container: it {said}")
        if files := given_files.archive(document, service):
            copying = runtime.docker("cp", "-", f"{name}:/")
            done = subprocess.run(copying.argv, env=copying.env, input=files, capture_output=True)
            if done.returncode:
                said = done.stderr.decode(errors="replace").strip()
                raise CannotJudge(f"Docker cannot copy in its configs and secrets: {said}")
        launch = runtime.docker("start", "--attach", name)
        container = Container(runtime.engine, name, limited=True)
        return replace(launch, container=container, disk=runtime.disk)


class ComposeRuntime:
    """CI has networks and volumes of its own, and shares only the stack's images."""

    def __init__(self, spec: StackFile, layout: Layout, launcher: Launcher, ci: bool) -> None:
        assert launcher.project and spec.compose
        self._spec = spec
        self._layout = layout
        self._launcher = launcher
        self._project: Project = launcher.project
        self._ci = ci
        self._lock = threading.Lock()
        self._made: dict[str, set[str]] = {"network": set(), "volume": set()}
        self._links: ContainerLinks | None = None
        self._links_tried = not launcher.addresses.router or sys.platform != "linux"
        self.engine = self._project.engine
        self.disk = DiskLimit((layout.data,), spec.workspace.disk_mb)
        self.own = self._project.resources.of_ci if ci else self._project.resources

    @property
    def services(self) -> Mapping[str, Service]:
        return self._project.services

    @property
    def jobs(self) -> Sequence[str]:
        return self._project.jobs

    def build(self, name: str, release: Release, number: int = 1) -> ContainerInstance:
        spec = release.service(name, self.services[name])
        at = self._launcher.addresses.of_instance(name, number)
        given = {**spec.env, **release.env.get(name, {})}
        built = self._build(name, release, {key: it for key, it in given.items() if it is not None})
        built.number, built.prepare = number, spec.prepare
        if name in release.changes and (command := release.changes[name].command):
            built.service["command"] = [fill(word, built.values) for word in command]
        if links := self._opened_links():
            hosts = built.service.get("extra_hosts") or []
            hosts = [*map(":".join, hosts.items())] if isinstance(hosts, dict) else hosts
            built.service["extra_hosts"] = [*hosts, *links.hosts.get(name, ())]
            if name in dict(senders(self._project)):
                to = f"http://{SPANS_HOST}:{spans.USUAL_PORT}"
                built.service["environment"] |= spans.redirected(built.settings(), to)
        for key in (key for key, it in given.items() if it is None):
            built.service["environment"].pop(key, None)
        if (clock := self._launcher.clock) and spec.from_workspace:
            host, inside = str(clock.mount.host), clock.mount.inside
            built.service["environment"] |= clock.env(inside, self._inherited(built))
            shown = {"type": "bind", "source": host, "target": inside, "read_only": True}
            built.service["volumes"].append(shown)
        if spec.port and name in at.services:
            ports = {spec.port: at.services[name]}
            ports.setdefault(spec.metrics_port or spec.port, at.metrics[name])
            built.service["ports"] = [f"{LOOPBACK}:{out}:{port}" for port, out in ports.items()]
        return built

    def for_ci(self, release: Release, log: Path, reports: Path) -> ContainerInstance:
        own = [name for name, service in self.services.items() if service.from_workspace]
        front = self._spec.load.service
        chosen = self._spec.ci.image or (front if front in own else own[0])
        built = {name: self._build(name, release, self._spec.ci.env, log) for name in own}[chosen]
        config, given = self._config(built.service["image"]), self._inherited(built)
        built.service["environment"] |= ci_reports.reporting_env(ci_reports.INSIDE, given)
        built.service["volumes"].append(
            {"type": "bind", "source": str(reports), "target": ci_reports.INSIDE}
        )
        # Images often leave the tests out.
        build = self._project.config["services"][chosen].get("build", {})
        place = built.service.get("working_dir") or config["WorkingDir"]
        if place and within(build.get("context", ""), self._project.source) == Path():
            built.service["volumes"] += [
                {
                    "type": "bind",
                    "source": str(found),
                    "target": f"{place}/{path}",
                    "read_only": True,
                }
                for path in self._spec.workspace.protected
                if (found := built.folder / path).is_dir()
                and found.resolve() == built.folder.resolve() / path
            ]
        return built

    def links(self) -> set[tuple[str, str]]:
        return {it[:2] for it in pairs(self._project)} if self._links else set()

    def lost(self) -> list[str]:
        holder = self._links and self._links.holder
        return ["the container of the links"] * bool(holder and holder.exit_code is not None)

    def trouble(self) -> str | None:
        return self.engine.trouble()

    def renew_data(self) -> None:
        self._drop_volumes()
        renew(self._layout.data)

    def save_data(self, copy_in: Path) -> None:
        copy(self._layout.data, copy_in / "data")
        self.own.save_volumes(self._any_image, copy_in / "volumes.tar")

    def load_data(self, copy_in: Path) -> None:
        self._drop_volumes()
        copy(copy_in / "data", self._layout.data)
        archive = copy_in / "volumes.tar"
        self._made["volume"].update(self.own.load_volumes(self._any_image, archive))

    def forget(self, keep: Sequence[Release]) -> None:
        tags = {self._tag(name, it) for name in self.services for it in keep}
        self.own.remove_images(tags | ({self._links.image} if self._links else set()))

    def close(self) -> None:
        if self._links and self._links.holder:
            self._links.holder.stop()
        self.own.remove()
        if not self._ci:
            self.own.remove_images()

    def docker(self, *arguments: str) -> Launch:
        masker = self._launcher.secrets.masker
        return Launch([self.engine.program, *arguments], self.engine.env, Path("/"), masker)

    def provide(self, document: Definition) -> None:
        """Make the networks and volumes that a definition names, under this stack's label."""
        with self._lock:
            for kind, options in (("network", ["--opt", NO_WAY_OUT]), ("volume", [])):
                for name in {it["name"] for it in document[f"{kind}s"].values()} - self._made[kind]:
                    self.engine.must(kind, "create", "--label", self.own.label, *options, name)
                    self._made[kind].add(name)

    def compose(
        self, document: Definition, seconds: float, *arguments: str, log: Path | None = None
    ) -> str | None:
        """How it ended and what it said, if it failed. The definition is never a named file."""
        said = log or self._layout.own_logs / f"compose-{next(iter(document['services']))}.log"
        since = said.stat().st_size if said.exists() else 0
        argv = [*self._project.compose, "--ansi=never", f"--project-name={self.own.owner}"]
        env = {key: text for key, text in inherited().items() if not key.startswith("COMPOSE_")}
        env |= {**self.engine.env, "COMPOSE_IGNORE_ORPHANS": "1"}
        launch = replace(self.docker(), argv=[*argv, "--file=-", *arguments], env=env)
        with tempfile.TemporaryFile() as definition:
            definition.write(os.fsencode(escaped(document)))
            definition.seek(0)
            child = Child.logged(self._layout.processes, launch, said, stdin=definition)
        outcome = child.finish(seconds)
        return f"{ending(outcome)}:\n{logs.tail(said, BUILD_LINES, since)}" if outcome else None

    def _opened_links(self) -> ContainerLinks | None:
        """Where Docker cannot hold them, containers call each other directly."""
        if not self._links_tried:
            self._links_tried = True
            ends = *pairs(self._project), *senders(self._project)
            used = {it: {"name": self.own.named(it)} for *_, it in ends}
            self.provide({"networks": used, "volumes": {}})
            with suppress(CannotJudge, BrokenPipeError):
                self._links = ContainerLinks(self._project, self._layout, self._launcher.addresses)
        return self._links

    def _build(
        self, name: str, release: Release, env: Mapping[str, str], log: Path | None = None
    ) -> ContainerInstance:
        spec, folder = self.services[name], self._layout.releases / os.urandom(4).hex()
        if spec.from_workspace:
            release.repository.export(release.commit, folder)
        rewriter = Rewriter(self._project, self.own, name, folder if spec.from_workspace else None)
        image = self._image(rewriter, release, log)
        declared = list(self._config(image).get("Volumes") or ())
        texts = (
            chain(env.values(), *self._spec.ci.commands) if log else (*spec.texts, *env.values())
        )
        has_data = "data" in used(texts)
        declared += [DATA] * (has_data and not spec.shares_data)
        shared = self._layout.data if has_data and spec.shares_data else None
        document = rewriter.for_container(image, declared, shared)
        service, values = document["services"][name], self._values(name)
        settings = {key: fill(text, values) for key, text in env.items()}
        service["environment"] = service.get("environment", {}) | settings
        if check := (self._config(image).get("Healthcheck") or {}).get("Test"):
            service["healthcheck"] = {"test": check} | service.get("healthcheck", {})
        if spec.from_workspace:
            service.setdefault("init", True)
            self._limit(service)
        return ContainerInstance(self, name, document, values, folder)

    def _inherited(self, built: ContainerInstance) -> dict[str, str]:
        """Its variables, with those of its image."""
        listed = self._config(built.service["image"]).get("Env") or ()
        return dict(it.partition("=")[::2] for it in listed) | dict(built.settings())

    @property
    def _any_image(self) -> str:
        """Of those that the stack has pulled or built."""
        defined = self._project.config["services"].values()
        pulled = (it["image"] for it in defined if "build" not in it)
        return str(next(pulled, None) or self.own.of_stack.images()[0])

    def _limit(self, service: Definition) -> None:
        """Where the Compose file sets none. Compose refuses a limit that is given in two ways."""
        workspace = self._spec.workspace
        limits = service.get("deploy", {}).get("resources", {}).get("limits")
        memory, tasks = ("memory", "pids") if limits else ("mem_limit", "pids_limit")
        (limits or service).setdefault(memory, f"{round(workspace.memory_mb)}m")
        (limits or service).setdefault(tasks, MOST_THREADS)
        service.setdefault("ulimits", {}).setdefault("fsize", int(workspace.disk_mb * 2**20))

    def _image(self, rewriter: Rewriter, release: Release, log: Path | None) -> str:
        name, written = rewriter.name, rewriter.written
        image: str = self._tag(name, release) if "build" in written else written["image"]
        if self.engine.image(image):
            return image
        if "build" in written:
            seconds = self._spec.ci.timeout_seconds if self._ci else BUILD_SECONDS
            failure = self.compose(rewriter.for_build(image), seconds, "build", log=log)
        else:
            wanted = {key: written[key] for key in ("image", "platform") if key in written}
            failure = self.compose({"services": {name: wanted}}, BUILD_SECONDS, "pull", "--quiet")
        if failure and (trouble := self.trouble()):
            raise CannotJudge(trouble)
        if failure:
            raise WillNotStart(
                f"The {'build' if 'build' in written else 'pull'} of {name} {failure}"
            )
        return image

    def _tag(self, name: str, release: Release) -> str:
        """The same files give the same name, so what CI built is what is deployed."""
        own = self.services[name].from_workspace
        version = release.repository.tree_of(release.commit)[:12] if own else "fixed"
        plain = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
        return f"{self.own.of_stack.named(plain)}-{list(self.services).index(name)}:{version}"

    def _config(self, image: str) -> Definition:
        if not (found := self.engine.image(image)):
            raise CannotJudge(self.trouble() or f"Docker has lost the image {image}.")
        return {"WorkingDir": ""} | dict(found["Config"] or {})

    def _values(self, name: str) -> dict[str, str]:
        """The placeholders, as a container sees them."""
        own, values = self.services[name], self._launcher.secrets.placeholders
        for other, port in ((it, self.services[it].port) for it in self._spec.services):
            values |= {f"host:{other}": other, f"port:{other}": str(port)}
            values[f"url:{other}"] = self._launcher.addresses.url(other, f"{other}:{port}")
        ports = {"port": str(own.port), "metrics_port": str(own.metrics_port or own.port)}
        return values | ports | {"python": "python3", "host": "0.0.0.0", "data": DATA}

    def _drop_volumes(self) -> None:
        self.own.remove("container", "volume")
        self._made["volume"].clear()
