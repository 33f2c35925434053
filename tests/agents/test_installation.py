import pytest

from forge.agents.responders.installation import find_program


@pytest.mark.parametrize(
    ("program", "packaged", "mounted"),
    [
        ("opt/tool/bin/codex", True, "opt/tool"),
        ("opt/tool/codex", True, "opt/tool"),
        ("home/codex-linux/codex", True, "home/codex-linux"),
        ("home/.local/share/codex/versions/2.1", True, "home/.local/share/codex/versions"),
        ("p/node_modules/.pnpm/a/node_modules/a/cli.js", False, "p/node_modules"),
        # Beside these lie the user's own files.
        ("home/.codex/bin/codex", True, None),
        ("home/.local/bin/codex", True, None),
        ("home/Downloads/codex", True, None),
        ("home/bin/codex", True, None),
        ("project/run", False, None),
    ],
)
def test_a_program_brings_its_installation_and_no_more(
    tmp_path, monkeypatch, program, packaged, mounted
):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", str(tmp_path))
    (real := tmp_path / program).parent.mkdir(parents=True)
    real.touch(0o755)
    (tmp_path / "agent").symlink_to(real)
    assert find_program("agent", packaged) == (str(real), (tmp_path / (mounted or program),))


def test_a_script_brings_its_interpreter(tmp_path):
    (python := tmp_path / "python-3/bin/python").parent.mkdir(parents=True)
    python.touch(0o755)
    (script := tmp_path / "agent").write_text(f"#!{python} -u\n")
    script.chmod(0o755)
    assert find_program(str(script))[1] == (script, tmp_path / "python-3")


def test_a_program_in_the_current_folder_is_found_by_its_dot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (program := tmp_path / "agent").touch(0o755)
    assert find_program("./agent") == (str(program), (program,))
