"""Links between containers: a caller finds each callee's name at an address of the router's."""

import ipaddress
import json
import re
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from forge.errors import CannotJudge
from forge.stack import logs
from forge.stack.addresses import Addresses
from forge.stack.docker_engine import Container
from forge.stack.layout import Layout
from forge.stack.monitor import spans
from forge.stack.processes import Child, Launch
from forge.stack.runtimes.compose.project import Definition, Project
from forge.stack.sandbox.policy import PYTHON, SYSTEM
from forge.usecase.locate import PACKAGE

START = f"import sys; sys.path.append({str(PACKAGE.parent)!r}); "
START += "from forge.stack.links.in_network import main; main()"
SPANS_HOST = "otel-spans"


def networks_of(definition: Definition) -> Mapping[str, Definition]:
    return {
        name: how or {} for name, how in (definition.get("networks") or {"default": {}}).items()
    }


def pairs(project: Project) -> Iterator[tuple[str, str, str]]:
    """Each caller, callee and a network that they share.

    A link carries only a callee's listed ports, so one that shows another is called directly.
    """
    defined: dict[str, Definition] = project.config["services"]
    texts = json.dumps([defined, [list(it.texts) for it in project.services.values()]])
    for callee, service in project.services.items():
        own = defined[callee]
        shown = [f"{it['target']}/{it.get('protocol', 'tcp')}" for it in own.get("ports", ())]
        aliases = (it for how in networks_of(own).values() for it in how.get("aliases", ()))
        names = "|".join(map(re.escape, (callee, *aliases)))
        shown += [*own.get("expose", ()), *re.findall(rf"\b(?:{names})\}}?:(\d\d+)\b", texts)]
        ports = {str(it).removesuffix("/tcp") for it in shown}
        tags = re.findall(r":(\d+)", own.get("image", ""))
        if service.port and ports <= {str(service.port), str(service.metrics_port), *tags}:
            for caller in (it for it in defined if it != callee):
                if shared := [it for it in networks_of(defined[caller]) if it in networks_of(own)]:
                    yield caller, callee, shared[0]


def senders(project: Project) -> Iterator[tuple[str, str]]:
    """Each service that is to send Forge its spans, with one of its networks."""
    for name, own in project.config["services"].items():
        if spans.redirected({**own.get("environment", {}), **project.services[name].env}, ""):
            yield name, next(iter(networks_of(own)))


class ContainerLinks:
    """One container holds the addresses. It has no image, and runs this machine's Python."""

    def __init__(self, project: Project, layout: Layout, at: Addresses) -> None:
        """The networks must exist. Raises CannotJudge where Docker cannot run that container."""
        own, links, free = project.resources, list[object](), dict[str, Iterator[str]]()
        self.image = f"{own.named('links')}:fixed"
        # For each caller, what its /etc/hosts is to say.
        self.hosts: dict[str, list[str]] = {}
        for caller, callee, network in pairs(project):
            if network not in free:
                free[network] = _from_the_end(project, network)
            address, service = next(free[network]), project.services[callee]
            ports = {service.metrics_port or service.port: at.metrics[callee]}
            links.append(
                (caller, address, [*(ports | {service.port: at.services[callee]}).items()])
            )
            aliases = networks_of(project.config["services"][callee])[network].get("aliases", ())
            self.hosts.setdefault(caller, []).extend(f"{it}:{address}" for it in (callee, *aliases))
        for caller, network in senders(project) if at.spans else ():
            address = next(free.setdefault(network, _from_the_end(project, network)))
            links.append((caller, address, [(spans.USUAL_PORT, at.spans)]))
            self.hosts.setdefault(caller, []).append(f"{SPANS_HOST}:{address}")
        self.holder = self._start(project, layout, at, [*map(own.named, free)]) if links else None
        if self.holder:
            orders, said = self.holder.popen.stdin, self.holder.popen.stdout
            assert orders and said
            orders.write(json.dumps([at.router, links]).encode() + b"\n")
            orders.flush()
            if said.readline() != b"ready\n":
                self.holder.stop()
                raise CannotJudge(logs.tail(layout.own_logs / "links.log", 1).strip())

    def _start(self, project: Project, layout: Layout, at: Addresses, networks: list[str]) -> Child:
        engine, name = project.engine, project.resources.named("links")
        with tempfile.TemporaryFile() as nothing:
            tarfile.open(fileobj=nothing, mode="w").close()
            nothing.seek(0)
            engine.must("import", "-", self.image, stdin=nothing)
        shown = {*map(Path, SYSTEM), Path(sys.base_prefix), PYTHON.parents[1], PACKAGE}
        mounts = [f"--volume={it}:{it}:ro" for it in (*shown, Path(str(at.router))) if it.exists()]
        flags = ["--rm", "--interactive", "--read-only", "--log-driver=none", "--cap-drop=ALL"]
        flags += [f"--cap-add={it}" for it in ("NET_ADMIN", "NET_BIND_SERVICE", "DAC_OVERRIDE")]
        command = self.image, str(PYTHON), "-I", "-S", "-c", START
        engine.must(
            "create", f"--name={name}", f"--network={networks[0]}", *flags, *mounts, *command
        )
        for network in networks[1:]:
            engine.run("network", "connect", network, name)
        argv = [engine.program, "start", "--attach", "--interactive", name]
        launch = Launch(argv, engine.env, Path("/"), container=Container(engine, name))
        layout.own_logs.mkdir(parents=True, exist_ok=True)
        with (layout.own_logs / "links.log").open("ab") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            return Child(layout.processes, launch, False, **pipes)


def _from_the_end(project: Project, network: str) -> Iterator[str]:
    """Docker gives out a network's addresses from its start."""
    asked = "--format={{(index .IPAM.Config 0).Subnet}}", project.resources.named(network)
    subnet = ipaddress.ip_network(project.engine.must("network", "inspect", *asked).strip())
    for number in range(2, subnet.num_addresses // 2):
        yield str(subnet[-number])
    raise CannotJudge(f"Docker's network {subnet} has too few addresses")
