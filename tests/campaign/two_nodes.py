"""A campaign on a Ray cluster of two nodes, one of which is stopped in the middle of a run.

Ray reaches for outside hosts, so this runs only where there is no network but loopback.
"""

import json
import socket
import subprocess
import sys
from pathlib import Path

import psutil

from tests.driver import until


def main(folder):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "not in a namespace of its own"
    from ray.cluster_utils import Cluster

    def finished():
        paths = (folder / "own/out").glob("runs/*/record.json")
        return any(json.loads(path.read_text())["verdict"] == "passed" for path in paths)

    def working(node):
        """Whether its worker has a run open. Each worker keeps a lock in its own home."""
        raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
        for child in raylet.children():
            for held in child.open_files() if "Node.run" in " ".join(child.cmdline()) else ():
                if held.path.endswith("/claim"):
                    home = Path(held.path).parents[3]
                    return [it for it in home.glob("runs/*") if not (it / "record.json").exists()]
        return None

    cluster = Cluster(True, head_node_args={"num_cpus": 1, "include_dashboard": False})
    try:
        second = cluster.add_node(num_cpus=1)
        # The campaign's files are on a disk that only its own process has.
        script = 'mount --bind "$0/own" "$0/seen" && cd "$0/seen" && MY_TOKEN=made-up exec "$@"'
        forge = [sys.executable, "-m", "forge", "campaign", "run", "campaign.toml", "--json"]
        argv = ["unshare", "--mount", "sh", "-c", script, folder, *forge]
        with subprocess.Popen([*argv, "--out", "out", "--ray", cluster.address]) as campaign:
            try:
                until(lambda: campaign.poll() is not None or (finished() and working(second)), 400)
                cluster.remove_node(second, allow_graceful=False)
                return campaign.wait(400)
            finally:
                campaign.kill()
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
