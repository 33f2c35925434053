"""Package indexes, an npm registry and git repositories on loopback, for the real tools to use."""

import base64
import hashlib
import io
import json
import subprocess
import tarfile
import zipfile
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import unquote

from forge.faults.injection import load_use_case
from forge.stack import dependencies
from forge.stack.git import history
from forge.stack.git.repository import Repository
from forge.stack.launcher import Launcher
from forge.stack.sandbox.policy import Unconfined
from tests.driver import edit
from tests.model.server import Response, serving

PASSWORD = "open-sesame-42"
# It needs nothing from an index, and leaves a note each time that it runs.
BACKEND = """import os, pathlib, zipfile
def build_wheel(folder, *_, own={{"{name}.py": "VERSION, FROM = {version}, 'source'"}}, **__):
    pathlib.Path({ran!r}).write_text(str(dict(os.environ)))
    info, made = "{name}-{version}.dist-info", "{name}-{version}-py3-none-any.whl"
    files = dict(own)
    files[info + "/METADATA"] = "Metadata-Version: 2.1\\nName: {name}\\nVersion: {version}\\n{more}"
    files[info + "/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
    files[info + "/RECORD"] = "".join(it + ",,\\n" for it in [*files, info + "/RECORD"])
    with zipfile.ZipFile(os.path.join(folder, made), "w") as archive:
        for member, text in files.items():
            archive.writestr(member, text)
    return made
def build_editable(folder, *_, **__):
    return build_wheel(folder, own={{"{name}.pth": os.getcwd()}})
"""


def source(name, version, ran, needs=()):
    """The files of a package that has to be built."""
    more = "".join(f"Requires-Dist: {it}\\n" for it in needs)
    return {
        "pyproject.toml": (
            '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
            f'[project]\nname = "{name}"\nversion = "{version}"\n'
            f"dependencies = {json.dumps(needs)}\n"
        ),
        "backend.py": BACKEND.format(name=name, version=version, ran=str(ran), more=more),
        f"{name}.py": f"VERSION, FROM = {version}, 'source'",
    }


def wheel(name, version, code="", needs=(), tag="py3-none-any"):
    info = f"{name}-{version}.dist-info"
    about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files = {
        f"{name}.py": f"VERSION = {version}\ndef main(): print(VERSION)\n{code}",
        f"{info}/METADATA": about + "".join(f"Requires-Dist: {it}\n" for it in needs),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{it},,\n" for it in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(made := io.BytesIO(), "w") as archive:
        for member, text in files.items():
            archive.writestr(member, text)
    return {f"{name}-{version}-{tag}.whl": made.getvalue()}


def tarball(top, files):
    with tarfile.open(fileobj=(made := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            (about := tarfile.TarInfo(f"{top}/{name}")).size = len(text)
            archive.addfile(about, io.BytesIO(text.encode()))
    return made.getvalue()


@contextmanager
def index(files, login=None):
    """The server's `files` may be changed. With none, it fails as one that is down does."""

    def answer(request):
        if server.files is None:
            return Response(status=503)
        sent = request.headers.get("authorization", "").removeprefix("Basic ")
        if login and base64.b64decode(sent).decode() != login:
            return Response(status=401, headers={"WWW-Authenticate": "Basic"})
        name = request.path.strip("/").rpartition("/")[2]
        if name in server.files:
            about = {
                "Content-Type": "application/octet-stream",
                "Content-Length": len(server.files[name]),
            }
            return Response(server.files[name], headers=about)
        links = [
            f'<a href="/files/{it}#sha256={hashlib.sha256(content).hexdigest()}">{it}</a>'
            for it, content in server.files.items()
            if it.startswith(f"{name}-")
        ]
        return Response("".join(links), 200 if links else 404, {"Cache-Control": "no-store"})

    with serving(answer) as server:
        server.RequestHandlerClass.do_HEAD = server.RequestHandlerClass.answer
        server.files, server.url = files, f"{server.origin}/simple"
        yield server


@contextmanager
def registry(packages, label):
    """npm's, with these package.json files. Each package exports its version and the label."""

    def answer(request):
        path = unquote(request.path).lstrip("/")
        if path in server.files:
            return Response(server.files[path])
        versions = {}
        for it in (it for it in packages if it["name"] == path and file(it) in server.files):
            digest = hashlib.sha512(content := server.files[file(it)]).digest()
            dist = {"integrity": f"sha512-{base64.b64encode(digest).decode()}"}
            dist |= {"tarball": f"{server.origin}/{file(it)}"}
            versions[it["version"]] = it | {
                "dist": dist | {"shasum": hashlib.sha1(content).hexdigest()}
            }
        listed = {
            "name": path,
            "versions": versions,
            "time": dict.fromkeys(versions, "2020-01-01T00:00:00Z"),
        }
        return Response(
            listed | {"dist-tags": {"latest": max(versions, default="")}}, 200 if versions else 404
        )

    def file(it):
        return f"{it['name']}/-/{it['name'].split('/')[-1]}-{it['version']}.tgz"

    def packed(it):
        code = f"module.exports = '{it['version']} {label}'"
        return tarball("package", {"package.json": json.dumps(it), "index.js": code})

    with serving(answer) as server:
        server.files = {file(it): packed(it) for it in packages}
        yield server


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def commit(folder, files):
    write(folder, files)
    who = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    any_commit = "config", "uploadpack.allowAnySHA1InWant", "true"
    for command in (("init", "-q"), any_commit, ("add", "."), (*who, "commit", "-qm", "Change")):
        subprocess.run(["git", *command], cwd=folder, check=True)


def installed(shop, key, files=None):
    """The shop with these files, installed. `change` then tries a responder's edits on it."""
    write(shop / "app", files or {})
    if key not in (shop / "stack.toml").read_text():
        edit(shop / "stack.toml", "[workspace]\n", f"[workspace]\n{key}\n")
    use_case, repository = load_use_case(str(shop)), Repository(shop.parent / "git")
    launcher = dependencies.install(Launcher.of(use_case, Unconfined()), print)
    history.build_origin(use_case, repository.path)

    def change(changes, allowed=True):
        texts = {name: it.encode() for name, it in changes.items() if it is not None}
        tree = repository.with_files("HEAD", texts)
        gone = [name for name in changes if name not in texts]
        tree = repository.restored(tree, repository.stored(shop.parent, []), gone)
        dependencies.of_change(launcher, repository, "HEAD", tree, allowed)
        repository.export(tree, folder := shop.parent / tree)
        return dependencies.at(launcher, folder)

    return SimpleNamespace(change=change, launcher=launcher, use_case=use_case)
