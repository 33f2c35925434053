"""The repository's own Dockerfile, run as the manual and the dev container run it."""

import json
import os
import re
import shutil
import ssl
import subprocess
from pathlib import Path

import pytest

from forge import home
from tests import packages
from tests.containers.daemon import docker

ROOT = Path(__file__).parents[2]
pytestmark = [pytest.mark.containers, pytest.mark.timeout(1200)]


def debian():
    """Made from Debian's packages, so no registry is needed. It trusts what this machine does."""
    if not ((root := home.cache() / "test-programs/bookworm") / "complete").exists():
        tool = packages.unpacked("debootstrap", ["debootstrap"], "debootstrap")
        env = os.environ | {"DEBOOTSTRAP_DIR": str(tool / "usr/share/debootstrap")}
        shutil.rmtree(root, ignore_errors=True)
        command = [tool / "usr/sbin/debootstrap", "--variant=minbase", "bookworm", root]
        subprocess.run(command, env=env, check=True, capture_output=True)
        shutil.copy(ssl.get_default_verify_paths().cafile, root / "trusted.pem")
        (root / "complete").touch()
    trust = "ENV SSL_CERT_FILE=/trusted.pem PIP_CERT=/trusted.pem"
    with subprocess.Popen(["tar", "-cC", root, "."], stdout=subprocess.PIPE) as archive:
        return docker("import", "--change", trust, "-", stdin=archive.stdout)


def test_the_demo_passes_in_the_image_with_the_sandbox_on(docker_daemon):
    flags = json.loads((ROOT / ".devcontainer/devcontainer.json").read_text())["runArgs"]
    page = (ROOT / "docs/containers.md").read_text()
    assert re.findall(r"--init|--security-opt=\S+", page) == flags
    image = docker("build", "-q", "--network=host", f"--build-arg=BASE={debian()}", ROOT)
    try:
        (demo,) = json.loads(docker("inspect", image))
        command = *demo["Config"]["Cmd"], "--json"
        record = json.loads(docker("run", "--rm", "--network=none", *flags, image, *command))
        assert (record["verdict"], record["confinement"]) == ("passed", "bubblewrap")
    finally:
        docker("rmi", image)
