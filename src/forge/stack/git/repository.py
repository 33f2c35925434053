"""A bare git repository that only Forge writes, and the trees that it makes from it.

Every change goes through a throwaway index. So git never reads a configuration or a hook
that a responder could write, and a symbolic link is stored as a link and never followed.
"""

import os
import re
import stat
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from forge import dummies
from forge.errors import BadInput, CannotJudge
from forge.stack.layout import copy, remove
from forge.usecase.model import NOT_SOURCE

AUTHOR = {"NAME": "Service Team", "EMAIL": "team@example.com"}
IDENTITY = {f"GIT_{role}_{key}": AUTHOR[key] for role in ("AUTHOR", "COMMITTER") for key in AUTHOR}
MAX_CHANGE_BYTES = 20 << 20
# The first with GIT_CONFIG_GLOBAL, which keeps a user's settings out.
OLDEST_GIT = 2, 32
LFS_POINTER = "version https://git-lfs.github.com/spec/"
NO_PREFIX = re.compile(
    rb"(?m)^diff --git (.+) \1$|^diff --git (.+) (.+)\n(?:.*\n){1,3}rename from \2$"
    rb"|\A(?!diff --git)(?:[^\n]*\n){0,2}--- ([^\t\n]+)(?:\.orig)?(?:\t.*)?\n"
    rb"\+\+\+ (?![ab]/)\4(?:\t.*)?$"
)
DEEPEST_FOLDERS = 100
NOT_A_NAME = {b"", b".", b"..", b".git"}
UNREADABLE = re.compile("Permission denied|could not open directory")
# These outrank any .gitattributes in the tree, so what is stored is what CI and services get.
VERBATIM = "* -text -eol -ident -filter !working-tree-encoding !diff\n"


class GitFailed(CannotJudge):
    pass


class DoesNotApply(BadInput):
    pass


class Unsubmittable(BadInput):
    """A workspace that cannot be taken as a change, through its author's own doing."""


def git(
    *arguments: str | Path,
    cwd: Path | None = None,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    foreign: bool = False,
    strict: bool = False,
) -> bytes:
    """`foreign` is for reading a repository that the user named, whoever owns its files.

    With `strict`, a folder that cannot be read is a failure, where git would only warn of it.
    """
    trust = ["-c", "safe.directory=*"] * foreign
    isolated = {
        "PATH": os.environ.get("PATH", os.defpath),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_LITERAL_PATHSPECS": "1",
        "LC_ALL": "C",
    }
    try:
        done = subprocess.run(
            ["git", "-c", "gc.auto=0", "-c", "core.fsmonitor=false", *trust, *arguments],
            cwd=cwd,
            input=stdin,
            env={**isolated, **IDENTITY, **(env or {})},
            capture_output=True,
        )
    except FileNotFoundError as error:
        raise CannotJudge(f"Cannot run git: {error.filename} was not found.") from None
    if done.returncode or (strict and b"could not open directory" in done.stderr):
        raise GitFailed(f"git: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def git_version() -> tuple[int, ...]:
    return tuple(map(int, re.findall(rb"\d+", git("--version"))[:2]))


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
        with self._index(revision) as index:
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
        with self._index(revision) as index:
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
        return self.restored(revision, other, [os.fsdecode(it) for it in differing if it])

    def restored(self, tree: str, original: str, paths: Sequence[str]) -> str:
        """`tree`, with everything at or under `paths` as `original` has it."""
        if not paths:
            return tree
        with self._index(tree) as index:
            present = index.git("ls-files", "-z", "--", *paths)
            index.git("update-index", "--force-remove", "-z", "--stdin", stdin=present)
            entries = self.git("ls-tree", "-r", "-z", original, "--", *paths)
            index.git("update-index", "--add", "--replace", "-z", "--index-info", stdin=entries)
            return index.tree()

    def with_folder(self, tree: str, path: str, inner: str) -> str:
        with self._index(tree) as index:
            index.git("update-index", "--force-remove", "--", path)
            index.git("read-tree", f"--prefix={path}/", inner)
            return index.tree()

    def with_files(self, revision: str, files: Mapping[str, bytes]) -> str:
        """The tree of `revision` with these files added or replaced."""
        with self._index(revision) as index:
            for path, content in files.items():
                blob = self.git("hash-object", "-w", "--stdin", stdin=content).decode().strip()
                index.git("update-index", "--add", "--replace", "--cacheinfo", "100755", blob, path)
            return index.tree()

    def files_in(self, folder: Path, staged: bool = False) -> list[bytes]:
        """The files that a folder's .gitignore files let through, in repositories within it too.

        With `staged`, also those that `git add --force` has brought in.
        """
        found, pending = list[bytes](), [b""]
        for prefix in pending:
            with self._index(None, inner := folder / os.fsdecode(prefix)) as index:
                listed = index.listed("--others", "--exclude-standard")
            for name in (*listed, *(self._staged(inner) if staged else ())):
                whole_folder = name.endswith(b"/") and name in listed
                (pending if whole_folder else found).append(prefix + name)
        return found

    def stored(self, folder: Path, names: Sequence[bytes]) -> str:
        with self._index(None, folder) as index:
            index.add(names)
            return index.tree()

    def snapshot(
        self, folder: Path, base: str, all_or_nothing: bool = True
    ) -> tuple[str, list[str]]:
        """The tree of a folder that a responder edited from `base`, and what git ignores in it.

        Raises Unsubmittable for what no change can hold, or else passes over that.
        """
        entries = [
            it.split(b"\t", 1) for it in self.git("ls-tree", "-rzl", base).split(b"\0") if it
        ]
        before = {
            name: int(about.split()[-1]) for about, name in entries if about.split()[-1].isdigit()
        }
        submodules = [os.fsdecode(name) for _, name in entries if name not in before]
        with self._index(None, folder) as index:
            names = {*before, *self.files_in(folder, staged=True)}
            present = {name: size for name in names if (size := _size(folder, name)) is not None}
            growth = {name: size - before.get(name, 0) for name, size in present.items()}
            unfit = set[bytes]()
            for why, these in _objections(growth, submodules):
                if all_or_nothing:
                    raise Unsubmittable(why)
                unfit.update(these)
            try:
                index.add(sorted(present.keys() - unfit))
                # Only now does git look into a folder that holds other files too.
                ignored = index.ignored(strict=all_or_nothing)
            except GitFailed as error:
                if not UNREADABLE.search(str(error)):
                    raise
                raise Unsubmittable(f"The workspace cannot be read: {str(error)[:300]}") from None
            kept = [it for it in submodules if (folder / it).is_dir()]
            kept += (os.fsdecode(it) for it in unfit if it in before)
            caches = set(NOT_SOURCE)
            named = [it for it in map(os.fsdecode, ignored) if caches.isdisjoint(it.split("/"))]
            return self.restored(index.tree(), base, kept), named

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
        with self._index(revision, folder) as index:
            index.git("checkout-index", "--all")

    def entries(self, revision: str) -> dict[bytes, bytes]:
        """Each path, with its mode and the id of its content."""
        listed = (
            it.split(b"\t", 1) for it in self.git("ls-tree", "-rz", revision).split(b"\0") if it
        )
        return {name: about for about, name in listed}

    def write_files(self, revision: str, names: Sequence[bytes], folder: Path) -> None:
        with self._index(revision, folder) as index:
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

    def _staged(self, folder: Path) -> list[bytes]:
        """The names in a copy of the responder's own index. Nothing else of it is trusted."""
        with self._index(None, folder) as index, suppress(GitFailed, OSError):
            own = folder / ".git/index"
            if 0 < (_size(folder, b".git/index") or 0) < MAX_CHANGE_BYTES and not own.is_symlink():
                index.file.write_bytes(own.read_bytes())
                names = index.listed("--cached")
                return [it for it in names if NOT_A_NAME.isdisjoint(it.split(b"/"))]
        return []

    @contextmanager
    def _index(self, revision: str | None, folder: Path | None = None) -> Iterator["_Index"]:
        with tempfile.TemporaryDirectory(dir=self.path) as scratch:
            empty = Path(scratch, "empty")
            empty.mkdir()
            index = _Index(self.path, Path(scratch, "index"), folder or empty)
            if revision:
                index.git("read-tree", revision)
            yield index


@dataclass(frozen=True)
class _Index:
    repository: Path
    file: Path
    folder: Path

    def git(self, *arguments: str, stdin: bytes = b"", strict: bool = False) -> bytes:
        places = ("--git-dir", self.repository, "--work-tree", self.folder)
        env = {"GIT_INDEX_FILE": str(self.file)}
        return git(*places, *arguments, stdin=stdin, cwd=self.folder, env=env, strict=strict)

    def listed(self, *options: str, strict: bool = False) -> list[bytes]:
        """A name that ends in a slash is a whole folder, such as another repository."""
        return list(filter(None, self.git("ls-files", "-z", *options, strict=strict).split(b"\0")))

    def ignored(self, strict: bool) -> list[bytes]:
        options = "--others", "--ignored", "--exclude-standard", "--directory"
        return self.listed(*options, "--no-empty-directory", strict=strict)

    def apply(self, patch: bytes, *options: str) -> None:
        """With or without the a/ and b/ before its paths."""
        strip = ["-p0"] * bool(NO_PREFIX.search(patch))
        self.git("apply", "--cached", "--whitespace=nowarn", *strip, *options, stdin=patch)

    def add(self, names: Sequence[bytes]) -> None:
        listed = b"".join(name + b"\0" for name in names)
        self.git("update-index", "--add", "--replace", "-z", "--stdin", stdin=listed)

    def tree(self) -> str:
        return self.git("write-tree").decode().strip()


def _objections(
    growth: Mapping[bytes, int], submodules: Sequence[str]
) -> Iterator[tuple[str, list[bytes]]]:
    """Each reason why these files cannot be a change, with the files that give it."""
    if (total := sum(growth.values())) > MAX_CHANGE_BYTES:
        by_size = sorted(growth, key=growth.__getitem__)
        sums = zip(by_size, accumulate(map(growth.__getitem__, by_size)), strict=True)
        named = (
            f"{os.fsdecode(it)} ({growth[it] / 2**20:.1f} MB)"
            for it in by_size[:-6:-1]
            if growth[it] >= growth[by_size[-1]] / 20
        )
        why = (
            f"The change adds {total / 2**20:.0f} MB; the limit is {MAX_CHANGE_BYTES >> 20} MB. "
            f"Its largest files: {', '.join(named)}."
        )
        yield why, [name for name, so_far in sums if so_far > MAX_CHANGE_BYTES]
    if deep := sorted(name for name in growth if name.count(b"/") > DEEPEST_FOLDERS):
        start = os.fsdecode(deep[0])[:60]
        yield f"{start}... lies over {DEEPEST_FOLDERS} folders deep, which is the limit.", deep
    for submodule in submodules:
        if inside := sorted(it for it in growth if os.fsdecode(it).startswith(f"{submodule}/")):
            why = (
                f"{os.fsdecode(inside[0])} lies in the submodule {submodule}, which is another "
                "repository. Make the change outside it, and leave that folder empty."
            )
            yield why, inside


def _size(folder: Path, name: bytes) -> int | None:
    """The size of a file or link; None for what is gone, special, or reached through a link."""
    path = folder.resolve() / os.fsdecode(name)
    try:
        found = path.lstat()
    except OSError:
        return None
    storable = stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode)
    return found.st_size if storable and path.parent.resolve() == path.parent else None
