"""An outage from the past: the service's own history, up to the revision that had it."""

from dataclasses import dataclass

from forge.errors import BadInput
from forge.faults.fault import Fault
from forge.stack.git.command import GitFailed
from forge.stack.git.history import files_of, read_patch
from forge.stack.git.repository import Repository
from forge.stack.git.scrubbing import scrubbed
from forge.usecase.messages import require_path
from forge.usecase.model import Scenario
from forge.usecase.schema import StackFile
from forge.usecase.values import Table, key


class BundleKeys(Table):
    bundle: str = key(
        "A git bundle whose HEAD replaces the workspace. The healthy revision is then that with"
        " solution/fix.patch.",
        "",
    )


@dataclass(frozen=True)
class Bundle(Fault):
    NAME = "past outage"

    Keys = BundleKeys
    keys: BundleKeys
    scenario: Scenario

    def check(self, stack: StackFile) -> None:
        file, folder = self.scenario.file, self.scenario.folder
        require_path(f"{file}: inject.bundle", folder / self.keys.bundle)
        require_path(f"{file}: inject.bundle needs the fix", folder / "solution/fix.patch")

    def where(self) -> list[str]:
        return files_of(read_patch(self.scenario.reference_fix))

    def history(self, repository: Repository) -> str:
        bundle = self.scenario.folder / self.keys.bundle
        try:
            repository.git("fetch", "--quiet", "--no-tags", "--", bundle, "HEAD")
        except GitFailed as error:
            raise BadInput(
                f"{bundle} is no git bundle with a HEAD and its history. {error}"
            ) from None
        # It may have been made by hand, or by a release that left its secrets in.
        return scrubbed(repository, repository.resolve("FETCH_HEAD"), "HEAD")[0]

    def healthy(self, repository: Repository, faulty: str) -> str:
        """No branch leads to it."""
        path = self.scenario.reference_fix
        tree = repository.patched(faulty, read_patch(path), f"The patch {path}")
        return repository.commit(tree, faulty, "The fix")
