"""A bare git repository that only Forge writes, and the trees that it makes from it.

Every change goes through a throwaway index. So git never reads a configuration or a hook
that a responder could write, and a symbolic link is stored as a link and never followed.
"""

import os
import re
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from forge import dummies
from forge.errors import BadInput
from forge.stack.git.command import IDENTITY, GitFailed, git
from forge.stack.git.index import Index
from forge.stack.layout import copy, remove
from forge.usecase.model import NOT_SOURCE

MAX_CHANGE_BYTES = 20 << 20
LFS_POINTER = "version https://git-lfs.github.com/spec/"
# These outrank any .gitattributes in the tree, so what is stored is what CI and services get.
VERBATIM = "* -text -eol -ident -filter !working-tree-encoding !diff\n"


class DoesNotApply(BadInput):
    pass


class FileChange(NamedTuple):
    path: str
    # Whether it gained lines, or is new; and whether it lost any.
    added: bool
    removed: bool


@dataclass(frozen=True)
class Repository:
    path: Path
    # The name and address on its commits, where they are not the made-up team's.
    author: tuple[str, str] | None = None

    @classmethod
    def create(
        cls, path: Path, start_from: Path | None = None, hashing: str = "sha1"
    ) -> "Repository":
        remove(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        if start_from:
            git("clone", "--quiet", "--bare", "--template=", "--", start_from, path)
        else:
            git(
                "init",
                "--quiet",
                "--bare",
                "--template=",
                "--initial-branch=main",
                f"--object-format={hashing}",
                path,
            )
        (path / "info").mkdir(exist_ok=True)
        (path / "info/attributes").write_text(VERBATIM)
        (path / "info/exclude").write_text("".join(f"{name}\n" for name in NOT_SOURCE))
        return cls(path)

    def git(self, *arguments: str | Path, stdin: bytes = b"") -> bytes:
        return git("--git-dir", self.path, *arguments, stdin=stdin, cwd=self.path)

    @property
    def hashing(self) -> str:
        return self.git("rev-parse", "--show-object-format").decode().strip()

    def lfs_pointers(self, revision: str) -> list[str]:
        """The files that stand for one in Git LFS."""
        if not self.git("ls-tree", "-r", "--name-only", revision).count(b".gitattributes"):
            return []
        with suppress(GitFailed):
            found = self.git("grep", "-lz", "-e", f"^{LFS_POINTER}v1$", revision)
            names = (os.fsdecode(it).partition(":")[2] for it in found.split(b"\0") if it)
            return [it for it in names if self.read(revision, it).startswith(LFS_POINTER.encode())]
        return []

    def resolve(self, revision: str = "HEAD") -> str:
        return self.git("rev-parse", "--verify", "--end-of-options", revision).decode().strip()

    def tree_of(self, revision: str) -> str:
        return self.resolve(f"{revision}^{{tree}}")

    def commit(
        self,
        tree: str,
        parent: str | None,
        message: str,
        age_seconds: float = 0,
        author: str | None = None,
    ) -> str:
        date = f"{int(time.time() - age_seconds)} +0000"
        parents = ["-p", parent] if parent else []
        name, _, address = (author or "").removesuffix(">").rpartition(" <")
        named = (name.strip('"'), address) if name else self.author
        who = dict(zip(IDENTITY, named * 2, strict=True)) if named else {}
        made = git(
            f"--git-dir={self.path}",
            *["commit-tree", tree, *parents],
            stdin=f"{message.replace(chr(0), '').strip()}\n".encode(),
            env={"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date, **who},
        )
        return made.decode().strip()

    def move_head(self, commit: str) -> None:
        self.git("update-ref", "HEAD", commit)

    def patched(self, revision: str, patch: bytes, name: str) -> str:
        """The tree of `revision` with a patch applied."""
        patch = dummies.matched_to(patch, lambda texts: self._found(revision, texts))
        with self.index(revision) as index:
            if patch.strip():
                try:
                    index.apply(patch)
                except GitFailed as error:
                    reason = str(error).removeprefix("git: ").replace("error: ", "  ")
                    if re.search(rb"(?m)^\+\+\+ .* $", patch):
                        reason += "\nIts lines end in spaces that git did not write."
                    if re.search(rb"\[-.*-\]|\{\+.*\+\}", patch) and "corrupt" in reason:
                        reason += "\nIt looks like a diff of words. Write it with plain `git diff`."
                    raise DoesNotApply(f"{name} does not apply:\n{reason}") from None
            return index.tree()

    def undone(self, revision: str, patches: Sequence[bytes]) -> list[str]:
        """The tree of `revision`, and then as each patch is taken back, if it can be."""
        with self.index(revision) as index:
            trees = [index.tree()]
            for patch in patches:
                with suppress(GitFailed):
                    index.apply(patch, "--reverse")
                trees.append(index.tree())
            return trees

    def with_versions_of(self, revision: str, other: str) -> str:
        """The files of `revision` that `other` has too, as `other` has them."""
        options = "-z", "--name-only", "--no-renames", "--diff-filter=a"
        differing = self.git("diff", *options, revision, other).split(b"\0")
        paths = [os.fsdecode(it) for it in differing if it]
        return self.restored(self.tree_of(revision), other, paths)

    def restored(self, tree: str, original: str, paths: Sequence[str]) -> str:
        """`tree`, with everything at or under `paths` as `original` has it."""
        if not paths:
            return tree
        with self.index(tree) as index:
            present = index.git("ls-files", "-z", "--", *paths)
            index.git("update-index", "--force-remove", "-z", "--stdin", stdin=present)
            entries = self.git("ls-tree", "-r", "-z", original, "--", *paths)
            index.git("update-index", "--add", "--replace", "-z", "--index-info", stdin=entries)
            return index.tree()

    def with_folder(self, tree: str, path: str, inner: str) -> str:
        with self.index(tree) as index:
            index.git("update-index", "--force-remove", "--", path)
            index.git("read-tree", f"--prefix={path}/", inner)
            return index.tree()

    def with_files(self, revision: str, files: Mapping[str, bytes]) -> str:
        """The tree of `revision` with these files added or replaced."""
        with self.index(revision) as index:
            for path, content in files.items():
                blob = self.git("hash-object", "-w", "--stdin", stdin=content).decode().strip()
                plain = index.git("ls-files", "--stage", "--", path).startswith(b"100644")
                mode = "100644" if plain else "100755"
                index.git("update-index", "--add", "--replace", "--cacheinfo", mode, blob, path)
            return index.tree()

    def stored(self, folder: Path, names: Sequence[bytes]) -> str:
        with self.index(None, folder) as index:
            index.add(names)
            return index.tree()

    def changes(self, before: str, after: str) -> list["FileChange"]:
        listed = self.git("diff", "-z", "--numstat", "--no-renames", before, after)
        rows = (os.fsdecode(it).split("\t", 2) for it in listed.split(b"\0") if it)
        return [
            FileChange(path, added != "0" or removed == "0", removed != "0")
            for added, removed, path in rows
        ]

    def has(self, revision: str, path: str) -> bool:
        """As a plain file."""
        return self.git("ls-tree", revision, "--", path).startswith(b"100")

    def read(self, revision: str, path: str) -> bytes:
        """Nothing, where there is no such file."""
        try:
            return self.git("cat-file", "blob", f"{revision}:{path}")
        except GitFailed:
            return b""

    def diff(self, before: str, after: str, form: str = "--binary") -> bytes:
        return self.git("diff", form, "--no-renames", "--no-ext-diff", before, after)

    def export(self, revision: str, folder: Path) -> None:
        folder.mkdir(parents=True)
        with self.index(revision, folder) as index:
            index.git("checkout-index", "--all")

    def entries(self, revision: str) -> dict[bytes, bytes]:
        """Each path, with its mode and the id of its content."""
        listed = (
            it.split(b"\t", 1) for it in self.git("ls-tree", "-rz", revision).split(b"\0") if it
        )
        return {name: about for about, name in listed}

    def write_files(self, revision: str, names: Sequence[bytes], folder: Path) -> None:
        with self.index(revision, folder) as index:
            index.git("checkout-index", "-z", "--stdin", stdin=b"".join(it + b"\0" for it in names))

    def check_out(self, folder: Path) -> None:
        """An ordinary clone of HEAD that shares no file with this repository, nor points to it."""
        git("clone", "--quiet", "--no-local", "--single-branch", "--no-tags", "--template=",
            "--no-checkout", "--", self.path, folder)  # fmt: skip
        git("remote", "remove", "origin", cwd=folder)
        # With the same attributes, so that no line ending is changed on the way out.
        copy(self.path / "info", folder / ".git/info")
        (folder / ".git/info/refs").unlink(missing_ok=True)
        git("read-tree", "--reset", "-u", "HEAD", cwd=folder)
        remove(folder / ".git/logs")

    def _found(self, revision: str, texts: Iterable[bytes]) -> list[bytes]:
        with suppress(GitFailed):
            return self.git("grep", "-ohaF", "-f", "-", revision, stdin=b"\n".join(texts)).split()
        return []

    @contextmanager
    def index(self, revision: str | None, folder: Path | None = None) -> Iterator[Index]:
        with tempfile.TemporaryDirectory(dir=self.path) as scratch:
            empty = Path(scratch, "empty")
            empty.mkdir()
            index = Index(self.path, Path(scratch, "index"), folder or empty)
            if revision:
                index.git("read-tree", revision)
            yield index
