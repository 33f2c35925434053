"""One service of the user's Compose file, rewritten so that it touches nothing of theirs."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from forge.stack.runtimes.compose.links import networks_of
from forge.stack.runtimes.compose.project import Definition, Project, within
from forge.stack.runtimes.compose.resources import LABEL, DockerResources
from forge.stack.runtimes.runtime import WillNotStart
from forge.stack.sandbox.policy import DATA

# Forge orders, names, publishes, restarts and logs the containers itself.
DROPPED = (
    *("build", "container_name", "depends_on", "deploy", "develop", "external_links", "links"),
    *("networks", "ports", "profiles", "pull_policy", "restart", "scale", "volumes", "logging"),
)
# A tenth of the usual share, so that burning CPU cannot blind the monitor or the load.
CPU_SHARES = 102


@dataclass(frozen=True)
class Rewriter:
    """`export` is the release's files, for a workspace service; others get the source as it is."""

    project: Project
    own: DockerResources
    name: str
    export: Path | None

    @property
    def written(self) -> Definition:
        found: Definition = self.project.config["services"][self.name]
        return found

    def for_build(self, image: str) -> Definition:
        build = {key: it for key, it in self.written["build"].items() if key != "tags"}
        if "dockerfile" in build and (context := Path(build["context"])).is_absolute():
            # The original, wherever the context is: its recipe is not a responder's to change.
            build["dockerfile"] = str(context / build["dockerfile"])
        build["context"] = self._place(build["context"])
        if further := build.get("additional_contexts"):
            build["additional_contexts"] = {key: self._place(it) for key, it in further.items()}
        build["labels"] = {**build.get("labels", {}), LABEL: self.own.of_stack.owner}
        service = {"image": image, "build": build, "platform": self.written.get("platform", "")}
        return {"services": {self.name: service}, "secrets": self.project.config.get("secrets", {})}

    def for_container(self, image: str, more_volumes: list[str], data: Path | None) -> Definition:
        """`data` is the shared folder, where the service is to have it."""
        service = {key: value for key, value in self.written.items() if key not in DROPPED}
        service |= {"image": image, "pull_policy": "never", "logging": {"driver": "none"}}
        service["labels"] = {**service.get("labels", {}), LABEL: self.own.owner}
        service.setdefault("cpu_shares", CPU_SHARES)
        if resources := self.written.get("deploy", {}).get("resources"):
            service["deploy"] = {"resources": resources}
        joined = networks_of(self.written)
        service["networks"] = {
            network: {"aliases": how.get("aliases", [])} for network, how in joined.items()
        }
        mounts = list(self.written.get("volumes", []))
        taken = {mount["target"] for mount in mounts} | set(service.get("tmpfs", []))
        mounts += ({"type": "volume", "target": it} for it in {*more_volumes} - taken)
        service["volumes"] = [self._mount(it) for it in mounts if not data or it["target"] != DATA]
        if data:
            service["volumes"].append({"type": "bind", "source": str(data), "target": DATA})
            # Or this user could neither copy nor remove what it writes there.
            service["user"] = f"{os.getuid()}:{os.getgid()}"
        volumes = [it.get("source") for it in service["volumes"] if it["type"] == "volume"]
        configs = self.project.config.get("configs", {}).items()
        return {
            "services": {self.name: service},
            "networks": {name: self._made_by_forge(name) for name in joined},
            "volumes": {name: self._made_by_forge(name) for name in volumes if name},
            "secrets": self.project.config.get("secrets", {}),
            "configs": {
                name: it | ({"file": self._place(it["file"])} if "file" in it else {})
                for name, it in configs
            },
        }

    def _made_by_forge(self, name: str) -> Definition:
        return {"name": self.own.named(name), "external": True}

    def _mount(self, mount: Definition) -> Definition:
        target = mount["target"]
        kept = {"type": "volume", "source": re.sub(r"[^\w.-]", "-", self.name + target, flags=re.A)}
        if mount["type"] == "bind":
            if (source := Path(self._place(mount["source"]))).exists():
                return {"type": "bind", "source": str(source), "target": target, "read_only": True}
            # Docker would make the folder, and the data in it would outlive the run.
            return kept | {"target": target}
        if mount["type"] != "volume":
            return mount
        # A volume with no name is new with each container, which is right only for a new release.
        return mount if mount.get("source") or self.export else mount | kept

    def _place(self, path: str) -> str:
        inside = within(path, self.project.source)
        if self.export is None or inside is None:
            return path
        if not Path(os.path.realpath(self.export / inside)).is_relative_to(self.export.resolve()):
            raise WillNotStart(f"{inside} is a link that leads out of the workspace.")
        return str(self.export / inside)
