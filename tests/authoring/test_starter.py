import pytest

from forge.authoring.starter import init
from forge.authoring.survey import StartCommand
from forge.errors import BadInput
from forge.usecase.lint import lint
from tests.authoring.team import Team


@pytest.fixture
def team(tmp_path):
    made = Team(tmp_path / "Their Shop")
    made.commit("StartCommand", {"server.py": "", ".env.example": "KEY=\n"})
    return made


def files(use_case):
    return sorted(str(it.relative_to(use_case.source)) for it in use_case.source.rglob("*.*"))


@pytest.mark.parametrize(
    ("written", "command", "env"),
    [
        ("python3 server.py", ["{python}", "server.py"], {}),
        (
            ".venv/bin/gunicorn -b :{port} 'app:make()'",
            ["gunicorn", "-b", ":{port}", "app:make()"],
            {},
        ),
        ('MODE="a b" node index.js', ["node", "index.js"], {"MODE": "a b"}),
        ('flask run -p "$PORT"', ["sh", "-c", 'flask run -p "$PORT"'], {}),
        ("cd web && ./serve", ["sh", "-c", "cd web && ./serve"], {}),
    ],
)
def test_a_command_is_taken_as_it_is_typed(written, command, env):
    assert StartCommand.parse(written) == StartCommand(command, {"PORT": "{port}", **env})


def test_from_git_only_tracked_files_are_copied(team, tmp_path):
    for name in (".env", "notes.txt"):
        (team.root / name).write_text("private")
    made = init(tmp_path / "case", team.root, "python server.py")
    assert files(made.use_case) == [".env.example", "server.py"]
    assert list(made.use_case.spec.services) == ["their-shop"]
    assert made.use_case.repository == team.root
    assert lint(made.use_case) == [] and made.use_case.reads_edge
    assert made.notes == ["No tests were found, so CI passes any change. Set [ci] commands."]


def test_from_a_plain_folder_no_dotenv_and_nothing_ignored_is_copied(tmp_path):
    (source := tmp_path / "plain").mkdir()
    for name in ("server.py", ".env", ".env.local", "debug.log", ".gitignore"):
        (source / name).write_text("*.log\n")
    assert files(init(tmp_path / "case", source, "./run").use_case) == [".gitignore", "server.py"]


def test_a_use_case_in_the_repository_stays_out_of_the_next_one(team):
    init(team.root / "first", team.root, "./run")
    team.git("add", "first")
    assert files(init(team.root / "second", team.root, "./run").use_case) == [
        *(".env.example", "server.py")
    ]


def test_it_finds_tests_requirements_and_vendored_packages(team, tmp_path):
    project = '[project]\ndependencies = ["flask>=3"]\n'
    team.commit("Test", {"pyproject.toml": project, "tests/test_it.py": "def test_it(): ..."})
    (team.root / "node_modules").mkdir()
    made = init(tmp_path / "case", team.root, "flask run --port 5000")
    assert made.use_case.spec.ci.commands == [["{python}", "-m", "pytest", "tests"]]
    assert (made.use_case.source / "requirements.txt").read_text() == "flask>=3\npytest\n"
    assert made.use_case.protected == ["tests", "requirements.txt", "node_modules"]
    assert "names port 5000" in made.notes[1]
    assert not (team.root / "requirements.txt").exists()


def test_a_program_outside_usr_is_brought_along(team, tmp_path, monkeypatch):
    (program := tmp_path / "toolchain/bin/serve").parent.mkdir(parents=True)
    program.touch(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=":")
    assert init(tmp_path / "case", team.root, "serve").use_case.programs == [program.parents[1]]


def test_odd_text_stays_text(team, tmp_path):
    word = 'a"b\\c \x7f é # [x]'
    use_case = init(tmp_path / "case", team.root, f"run '{word}'", '/a?b="c"').use_case
    assert use_case.spec.services["their-shop"].command == ["run", word]
    compile(journey := (use_case.folder / "load.py").read_text(), "load.py", "exec")
    assert r'"/a?b=\"c\""' in journey


@pytest.mark.parametrize(
    ("command", "message"),
    [("", "names no program"), ("run 'a", "no closing quotation"), ("run {prot}", '"port"')],
)
def test_a_bad_command_leaves_nothing(team, tmp_path, command, message):
    with pytest.raises(BadInput, match=message):
        init(tmp_path / "case", team.root, command)
    assert not (tmp_path / "case").exists()


def test_nothing_is_written_over(team):
    with pytest.raises(BadInput, match="already exists"):
        init(team.root, team.root, "./run")
    assert team.git("status", "--short") == ""
