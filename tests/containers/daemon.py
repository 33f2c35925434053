"""A real Docker daemon and a base image, with no registry: both come from Debian's packages."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from forge import home
from forge.errors import BadInput
from forge.stack.docker_engine import Engine
from forge.stack.install import debian
from forge.stack.runtimes.compose.project import find_compose
from forge.usecase.locate import BUNDLED
from tests import packages
from tests.driver import until

REQUIREMENTS = BUNDLED / "bookshelf/app/requirements.txt"
IN_THE_IMAGE = ["python3-pip", "bash", "dash", "git", "coreutils", "findutils", "grep", "sed"]
# It leaves the machine's firewall and routing alone, so its containers reach no network.
FLAGS = ["--iptables=false", "--ip-forward=false", "--ip-masq=false", "--bridge=none"]


def docker(*arguments, **options):
    return subprocess.check_output(["docker", *map(str, arguments)], text=True, **options).strip()


def answers():
    try:
        return bool(Engine.find())
    except BadInput:
        return False


@contextmanager
def running(patch):
    """The daemon that is there, or else one of its own. `patch` is a MonkeyPatch."""
    if answers():
        _get_compose(patch)
        yield
        return
    assert os.geteuid() == 0, "No Docker daemon answers, and starting one takes root."
    wanted = r"docker\.io|docker-cli|containerd|runc|tini|iptables|libxtables\d+"
    root = packages.unpacked("docker", ["docker.io", "?exact-name(docker-cli)"], wanted)
    # Docker's name server needs it, within each container's own network.
    if not (root / "usr/sbin/iptables").exists():
        (root / "usr/sbin/iptables").symlink_to("iptables-legacy")
    patch.setenv("PATH", f"{os.environ['PATH']}:{root}/usr/bin:{root}/usr/sbin")
    # Not pytest's folder: a socket's path may be about a hundred bytes long.
    with tempfile.TemporaryDirectory(prefix="dockerd-", ignore_cleanup_errors=True) as folder:
        patch.setenv("DOCKER_HOST", f"unix://{folder}/socket")
        Path(folder, "daemon.json").write_text(f'{{"deprecated-key-path": "{folder}/key.json"}}')
        places = [f"--{it}={folder}/{it}" for it in ("data-root", "exec-root", "pidfile")]
        places += [f"--config-file={folder}/daemon.json", f"--host={os.environ['DOCKER_HOST']}"]
        with (log := Path(folder, "log")).open("w") as output:
            env = os.environ | {"LD_LIBRARY_PATH": packages.library_path(root)}
            env["XTABLES_LIBDIR"] = str(next(root.glob("usr/lib/*/xtables")))
            daemon = subprocess.Popen(["dockerd", *places, *FLAGS], stderr=output, env=env)
        try:
            until(lambda: daemon.poll() is not None or answers())
            assert daemon.poll() is None, f"dockerd does not start:\n{log.read_text()}"
            _get_compose(patch)
            yield
        finally:
            daemon.terminate()
            daemon.wait(60)
            for mount in Path(folder).glob("exec-root/netns/*"):
                subprocess.run(["umount", mount], capture_output=True)


def _get_compose(patch):
    if subprocess.run(["docker", "buildx", "version"], capture_output=True).returncode:
        patch.setenv("DOCKER_BUILDKIT", "0")
    try:
        find_compose(Engine.find())
    except BadInput:
        folder = home.cache() / "test-programs/compose"
        if not (folder / "bin/docker-compose").exists():
            assert shutil.which("micromamba"), "Install Docker Compose 2, or micromamba to get it."
            create = ["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge"]
            subprocess.run([*create, "docker-compose"], check=True)
        patch.setenv("PATH", f"{folder}/bin:{os.environ['PATH']}")


def base_image(requirements=REQUIREMENTS, programs=()):
    """Debian's Python, git and shell, with wheels for pip to find: by default, bookshelf's."""
    recipe = requirements.read_bytes() + Path(__file__).read_bytes() + repr(programs).encode()
    digest = hashlib.sha256(recipe).hexdigest()
    name = f"forge-tests-base:{digest[:12]}"
    if Engine.find().image(name):
        return name
    root = packages.unpacked("-".join(["image", *programs]), [*IN_THE_IMAGE, *programs])
    for marker in root.glob("usr/lib/python3*/EXTERNALLY-MANAGED"):
        marker.unlink()
    (root / "etc/passwd").write_text("root:x:0:0:root:/root:/bin/bash\n")
    # It is installed there, and not unpacked beside its templates.
    for binary in root.glob("usr/bin/prometheus-alertmanager"):
        binary.write_bytes(binary.read_bytes().replace(debian.RELATIVE_PATH, debian.PACKAGED_PATH))
    (root / "tmp").mkdir(exist_ok=True)
    (root / "tmp").chmod(0o1777)
    version = (root / "usr/bin/python3").readlink().name.removeprefix("python")
    download = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
    download += [f"--python-version={version}", f"--dest={root}/wheels", f"-r{requirements}"]
    # pip reads markers for this Python, and redis needs more on Debian's older one.
    download.append("async-timeout")
    subprocess.run(download, check=True, capture_output=True)
    settings = "ENV PATH=/usr/local/bin:/usr/bin:/bin PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels"
    with subprocess.Popen(["tar", "-cC", root, "."], stdout=subprocess.PIPE) as archive:
        docker("import", "--change", settings, "-", name, stdin=archive.stdout)
    return name
