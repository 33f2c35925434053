"""All that a responder meant to hand in arrives, or is named."""

import pytest

from forge.stack.git import history
from forge.stack.git.repository import Repository, Unsubmittable, git

FILES = {
    "app.py": b"x = 1\n",
    ".gitignore": b"*.local\nbuild/\n",
    ".gitattributes": b"*.bat text eol=crlf\n",
    "lf.bat": b"a\nb\n",
    "crlf.bat": b"a\r\nb\r\n",
}


class Workspace:
    def __init__(self, folder):
        self.repository = repository = Repository.create(folder / "git")
        tree = repository.with_files(repository.stored(folder, []), FILES)
        listed = repository.git("ls-tree", tree) + b"160000 commit " + b"1" * 40 + b"\tvendor\n"
        tree = repository.git("mktree", "--missing", stdin=listed).decode().strip()
        self.base = repository.commit(tree, None, "Start")
        repository.move_head(self.base)
        self.folder = folder / "app"
        repository.check_out(self.folder)

    def write(self, name, content=b"new\n"):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content)

    def submit(self):
        tree, left_out = self.repository.snapshot(self.folder, self.base)
        return [it.path for it in self.repository.changes(self.base, tree)], left_out


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path)


def test_no_edit_is_no_change_whatever_the_line_endings_and_submodules(workspace):
    assert git("status", "--porcelain", cwd=workspace.folder) == b""
    assert workspace.submit() == ([], [])


def test_a_folder_with_a_repository_of_its_own_arrives(workspace):
    for folder in ("lib", "lib/deeper"):
        workspace.write(f"{folder}/code.py")
        git("init", "--quiet", cwd=workspace.folder / folder)
    git("add", "code.py", cwd=workspace.folder / "lib")
    git("commit", "-qm", "Start", cwd=workspace.folder / "lib")
    assert workspace.submit() == (["lib/code.py", "lib/deeper/code.py"], [])


def test_ignored_files_are_named_unless_they_were_added_by_force(workspace):
    for name in ("a.local", "b.local", "build/out", "__pycache__/app.pyc"):
        workspace.write(name)
    git("add", "--force", "b.local", cwd=workspace.folder)
    assert workspace.submit() == (["b.local"], ["a.local", "build/"])


@pytest.mark.parametrize(
    ("name", "size", "said"),
    [
        ("vendor/code.py", 1, "lies in the submodule vendor"),
        ("logs/dump", 25 << 20, r"logs/dump \(25.0 MB"),
    ],
)
def test_what_cannot_arrive_is_refused_by_name(workspace, name, size, said):
    workspace.write(name, bytes(size))
    with pytest.raises(Unsubmittable, match=said):
        workspace.submit()


def test_a_sources_submodules_are_part_of_the_workspace(tmp_path):
    for name in ("library", "service"):
        git("init", "--quiet", tmp_path / name)
        (tmp_path / name / f"{name}.py").write_text("x = 1\n")
        git("add", ".", cwd=tmp_path / name)
        git("commit", "-qm", "Start", cwd=tmp_path / name)
    git(
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        tmp_path / "library",
        "lib",
        cwd=tmp_path / "service",
    )
    assert b"lib/library.py" in history.tracked_files(tmp_path / "service")
