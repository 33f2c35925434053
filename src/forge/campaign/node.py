"""One worker on a machine that shares no disk with the campaign. All it needs is sent to it."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from forge.campaign import fileset, preflight
from forge.campaign.executor import carry_out
from forge.campaign.fileset import FileSet
from forge.campaign.fingerprint import model_of
from forge.campaign.folder import CampaignFolder
from forge.campaign.schedule import Planned
from forge.campaign.spec import Campaign, ResponderSpec, resolve
from forge.campaign.use_case_files import ROOT, not_deployed, parts, relative
from forge.drill.stacks.handle import StackHandle
from forge.environment import inherited
from forge.faults.injection import load_use_case
from forge.incident.progress import Progress
from forge.model.settings import VARIABLES
from forge.stack.layout import remove
from forge.usecase.placeholders import variables

HOSTING = ("FORGE_RUNTIME", "FORGE_SANDBOX")


@dataclass(frozen=True)
class WorkerInputs:
    """`files` keep their whole paths, so that those which name each other still find each other."""

    files: FileSet = field(repr=False)
    use_case: Path
    use_case_hash: str
    base: Path
    scenarios: Sequence[str]
    responders: Mapping[str, ResponderSpec] = field(repr=False)
    confined: bool
    env: Mapping[str, Mapping[str, str]] = field(repr=False)

    @classmethod
    def of(cls, campaign: Campaign, folder: CampaignFolder, names: Sequence[str]) -> "WorkerInputs":
        use_case, base = campaign.use_case, campaign.base
        roots = parts(use_case)
        responders, env = {}, {name: _variables(campaign, name) for name in names}
        for name in names:
            responders[name] = responder = _with_own_patch(campaign.spec.responders[name], base)
            written = [responder.patch, *responder.mount, *responder.own_files(base)]
            roots += relative(base, written)
        records = {scenario.folder / "records" for scenario in use_case.scenarios.values()}
        files = fileset.pack(ROOT, roots, folder.outputs() | records | not_deployed(use_case))
        about = use_case.folder, use_case.hash, base, campaign.scenarios
        return cls(files, *about, responders, campaign.confined, env)


@dataclass(frozen=True)
class Ended:
    run_id: str
    files: FileSet
    skills: FileSet


class Node:
    """It takes over its process's environment, so a process holds one."""

    def __init__(self, inputs: WorkerInputs) -> None:
        self._inputs = inputs
        self._held = ExitStack()
        scratch = Path(tempfile.mkdtemp(prefix="forge-worker-")).resolve()
        self._cleanup = subprocess.Popen(
            [sys.executable, "-P", "-m", "forge.campaign.cleanup", scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=inherited(),
            start_new_session=True,
        )
        self._cleanup.wait()
        os.environ["FORGE_HOME"] = str(scratch / "home")
        self._top = scratch / "inputs"

    def prepare(self) -> None:
        inputs = self._inputs
        fileset.unpack(inputs.files, self._top)
        use_case = load_use_case(str(self._top / inputs.use_case.relative_to(ROOT)))
        # This copy lacks what git does not track, and is the same use case all the same.
        vars(use_case)["hash"] = inputs.use_case_hash
        base = self._top / inputs.base.relative_to(ROOT)
        self._choices = {name: it.choice(base) for name, it in inputs.responders.items()}
        self._set_variables(next(iter(self._choices)))
        self._stack = self._held.enter_context(StackHandle.claim(use_case, Progress()))
        for name, choice in self._choices.items():
            self._set_variables(name)
            preflight.check(self._stack, {name: choice}, inputs.scenarios, inputs.confined)

    def run(self, planned: Planned, skills: FileSet) -> Ended:
        stack = self._stack
        self._set_variables(planned.responder)
        stack.up(self._inputs.confined)
        record, skills = carry_out(stack, planned, self._choices[planned.responder], skills)
        ended = Ended(record.run_id, fileset.pack(record.folder), skills)
        remove(record.folder)
        return ended

    def close(self) -> None:
        """Return once the clean-up process has stopped the stack and removed all that was here."""
        assert self._cleanup.stdin and self._cleanup.stdout
        self._cleanup.stdin.close()
        self._cleanup.stdout.read()

    def _set_variables(self, responder: str) -> None:
        """The campaign says which model answers, whatever this machine is set up with."""
        for name in [it for it in os.environ if it.startswith(("FORGE_MODEL", "FORGE_VISION"))]:
            del os.environ[name]
        os.environ.update(self._inputs.env[responder])


def _with_own_patch(responder: ResponderSpec, base: Path) -> ResponderSpec:
    """A patch always travels, however it is named."""
    if not responder.patch or not (path := resolve(base, responder.patch)).is_file():
        return responder
    return responder.model_copy(update={"patch": os.path.relpath(path, base)})


def _variables(campaign: Campaign, name: str) -> dict[str, str]:
    passed = [*campaign.choices[name].pass_env, *variables(campaign.use_case.texts), *HOSTING]
    found = {key: os.environ[key] for key in passed if key in os.environ}
    if model := model_of(campaign, name):
        settings = {key: getattr(model, key, None) for key in VARIABLES}
        found |= {VARIABLES[key]: str(it) for key, it in settings.items() if it is not None}
        found["FORGE_MODEL_KEY"] = model.key
    return found
