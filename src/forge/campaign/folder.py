"""A campaign's folder. Each run says which planned run it is, so the runs are the only ledger."""

import hashlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, PositiveInt, ValidationError

from forge import __version__, home, upgrade
from forge.campaign import baseline, fileset
from forge.campaign.fingerprint import describe, fingerprint
from forge.campaign.spec import Campaign, Price, about, check_size
from forge.drill.stacks.closing import KILLED
from forge.errors import BadInput
from forge.incident.record import Record
from forge.incident.run import Run, keep_out_of_git
from forge.remediation import SkillRegistry
from forge.remediation.damage import read_each
from forge.stack.layout import remove
from forge.stack.runtimes.hosting import RuntimeChoice
from forge.store import read_json, require_version, write_atomic, write_json
from forge.timeline.events import CutShort

VERSION = 1
MANIFEST_MB = 64
Manifest = dict[str, Any]


class _StoredResponder(BaseModel, strict=True, defer_build=True):
    options: dict[str, Any]
    memory: bool
    fingerprint: dict[str, Any]
    price: Price | None = None


class _StoredScenario(BaseModel, strict=True, defer_build=True):
    kind: str
    cause: str | None
    reflexes: list[str] | None


class _Stored(BaseModel, strict=True, defer_build=True):
    """What is read of a manifest, which may come from anyone who publishes a result."""

    started_at: str
    use_case: str
    use_case_hash: str
    scenarios: list[str] = Field(min_length=1)
    about_scenarios: dict[str, _StoredScenario] = {}
    repeats: PositiveInt
    token_cap: int | None
    responders: dict[str, _StoredResponder] = Field(min_length=1)
    runs: list[str]


@dataclass(frozen=True)
class CampaignFolder:
    path: Path

    @classmethod
    def known(cls, unreadable: list[str] | None = None) -> list["CampaignFolder"]:
        """The campaigns that were run under this home, and are still there."""
        places = read_each(_index().glob("[!.]*.json"), _place, unreadable)
        noted = dict.fromkeys(cls(home.find_again(it, "campaign.json")) for it in places)
        return [folder for folder in noted if folder.manifest_path.is_file()]

    @property
    def id(self) -> str:
        return hashlib.sha256(bytes(self.path)).hexdigest()[:12]

    @property
    def manifest_path(self) -> Path:
        return self.path / "campaign.json"

    @property
    def runs(self) -> Path:
        return self.path / "runs"

    @property
    def skills(self) -> Path:
        return self.path / "skills"

    @property
    def page(self) -> Path:
        return self.path / "report.html"

    def manifest(self) -> Manifest:
        if not self.manifest_path.is_file():
            raise BadInput(
                f"{self.path} holds no campaign.json. Give the folder that "
                "`forge campaign run --out` wrote."
            )
        manifest: Manifest = read_json(self.manifest_path, MANIFEST_MB)
        require_version(manifest, "campaign_version", VERSION, self.manifest_path)
        try:
            stored = _Stored.model_validate(manifest)
        except ValidationError as invalid:
            key = ".".join(map(str, invalid.errors()[0]["loc"]))
            raise BadInput(f"{self.manifest_path} is damaged at {key}. Restore it.") from None
        check_size(self.manifest_path, stored.responders, stored.scenarios, stored.repeats)
        return manifest

    def all_runs(self) -> list[Run]:
        return [Run(path) for path in sorted(self.runs.glob("[!.]*")) if path.is_dir()]

    def records(self) -> Iterator[Record]:
        return (run.record() for run in self.all_runs() if run.record_path.exists())

    def outputs(self) -> set[Path]:
        """What Forge writes, which a folder that is mounted or sent may happen to hold."""
        written = [home.runs(), home.home() / "LESSONS.md", home.home() / "skills"]
        for it in (self, *self.known()):
            written += [it.runs, it.skills, it.manifest_path, it.page]
            written += it.path.glob("report-[0-9]*.html")
        return {path.resolve() for path in written}

    def agreed(self, campaign: Campaign) -> Manifest:
        """The manifest to go on with. A campaign that has changed since it began is refused."""
        now = self._manifest_of(campaign)
        if not self.manifest_path.exists():
            for taken in filter(Path.exists, (self.runs, self.skills)):
                raise BadInput(f"{taken} is not a campaign's. Give another --out.")
            return now
        before = self.manifest()
        if self.all_runs() and (change := _change(before, now)):
            raise BadInput(
                f"{change} since the campaign in {self.path} began, so new runs could not be "
                "compared with its own. Undo that, or give another --out."
            )
        return before | now | {key: before[key] for key in ("started_at", "runs")}

    def begin(self, manifest: Manifest) -> None:
        write_json(self.manifest_path, manifest)
        write_json(
            _index() / f"{self.id}.json", {"index_version": 2, "path": home.place_of(self.path)}
        )
        for name, responder in manifest["responders"].items():
            if responder["memory"] and not (self.skills / name).exists():
                self.keep_skills(name, fileset.pack(SkillRegistry().folder))

    def keep_skills(self, responder: str, skills: fileset.FileSet) -> None:
        for name, (_, content) in skills.items():
            write_atomic(self.skills / responder / Path(name).name, content)
        (self.skills / responder).mkdir(parents=True, exist_ok=True)

    def receive(self, run_id: str, files: fileset.FileSet) -> None:
        """A run from another machine is here whole or not at all."""
        self.runs.mkdir(exist_ok=True)
        keep_out_of_git(self.runs)
        aside = self.runs / ".arriving"
        remove(aside)
        fileset.unpack(files, aside)
        aside.rename(self.runs / Path(run_id).name)

    def close_open_runs(self) -> None:
        """Those of a killed campaign whose stacks are under another home, or gone."""
        for run in self.all_runs():
            if run.begun and not run.record_path.exists():
                run.timeline.append(CutShort(verdict=KILLED[0], reason=KILLED[1]))
                run.write_record()

    def list_runs(self) -> None:
        """Write down which runs there are, so that `verify` misses one that is taken away."""
        manifest = self.manifest()
        ended = (run.id for run in self.all_runs() if run.record_path.exists())
        write_json(self.manifest_path, manifest | {"runs": sorted({*manifest["runs"], *ended})})

    def _manifest_of(self, campaign: Campaign) -> Manifest:
        left_out, responders = {campaign.file.resolve(), *self.outputs()}, {}
        for name, spec in campaign.spec.responders.items():
            with about(f"{campaign.file}: responders.{name}"):
                responders[name] = {
                    "options": describe(campaign, name),
                    "memory": campaign.remembers(name),
                    "fingerprint": fingerprint(campaign, name, left_out),
                    "price": spec.price and spec.price.model_dump(exclude_none=True),
                }
        return {
            "campaign_version": VERSION,
            "forge_version": __version__,
            "started_at": datetime.now(UTC).isoformat(timespec="seconds"),
            "use_case": campaign.use_case.name,
            "use_case_hash": campaign.use_case.hash,
            "hosting": asdict(RuntimeChoice()),
            "scenarios": list(campaign.scenarios),
            "about_scenarios": {
                it: baseline.facts(campaign.use_case, campaign.use_case.scenario(it))
                for it in campaign.scenarios
            },
            "repeats": campaign.spec.repeats,
            "token_cap": campaign.spec.token_cap,
            "responders": responders,
            "runs": [],
        }


def _place(note: Path) -> list[str]:
    try:
        return [str(it) for it in upgrade.place(read_json(note)["path"])] or [""]
    except (LookupError, TypeError):
        raise BadInput(f"{note} is damaged. Delete it; its campaign is then not listed.") from None


def _index() -> Path:
    return home.state() / "campaigns"


def _change(before: Manifest, now: Manifest) -> str | None:
    if before["use_case_hash"] != now["use_case_hash"]:
        return f"The use case {now['use_case']} has changed"
    if before.get("hosting", now["hosting"]) != now["hosting"]:
        return "FORGE_RUNTIME or FORGE_SANDBOX has changed"
    for key in ("scenarios", "responders"):
        if differing := set(before[key]) ^ set(now[key]):
            return f"The list of {key} has changed ({', '.join(sorted(differing))})"
    for name, responder in now["responders"].items():
        old, new = before["responders"][name]["fingerprint"], responder["fingerprint"]
        if parts := sorted(key for key in {*old, *new} if old.get(key) != new.get(key)):
            return f"The responder {name} has changed ({', '.join(parts)})"
    if now["repeats"] < before["repeats"]:
        return f"repeats has been lowered from {before['repeats']}"
    return None
