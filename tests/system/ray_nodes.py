"""A Ray of several nodes on loopback, owned by a confined child that reads requests on stdin."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil

from cluster.launch.private_ray import local_ray
from cluster.launch.processes import adopt_orphans, kill_descendants

ROOT = Path(__file__).parents[2]
NODE = {
    "resources": {"TPU": 0},
    "object_store_memory": 80 * 1024 * 1024,
    "include_dashboard": False,
    "include_log_monitor": False,
    "no_monitor": True,
}


class RayNodes:
    def __init__(self):
        self.scratch = local_ray.make_scratch()
        self._child = subprocess.Popen(
            [sys.executable, "-m", __name__, self.scratch],
            cwd=ROOT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.address = None

    @property
    def token(self):
        return (self.scratch / "auth_token").read_text()

    def add(self, cpus, **environment):
        """Return the node's id. The first is the head."""
        node, self.address = self._ask("add", cpus, environment)
        return node

    def add_process(self, cpus, **environment):
        """Return a node's id, and a process that holds it as `ray start --block` would."""
        node, pid = self._ask("add_process", cpus, environment)
        return node, psutil.Process(pid)

    def remove(self, node):
        self._ask("remove", node)

    def kill_actor(self, namespace, name):
        """Kill it so that Ray does not restart it."""
        self._ask("kill_actor", namespace, name)

    def names_in(self, namespace):
        """The names of the actors and the keys that are in a namespace."""
        return self._ask("names_in", namespace)

    def logs(self):
        paths = self.scratch.glob("session_latest/logs/worldshard-*.log")
        return {path.name: path.read_text() for path in paths}

    def close(self):
        self._child.communicate(timeout=120)
        shutil.rmtree(self.scratch, ignore_errors=True)

    def _ask(self, *request):
        print(json.dumps(request), file=self._child.stdin, flush=True)
        return json.loads(self._child.stdout.readline())


class ClusterOwner:
    def __init__(self, scratch):
        local_ray.confine(scratch)
        os.environ["RAY_TMPDIR"] = str(scratch)
        (scratch / "ray").mkdir()  # where Ray notes the address of the latest cluster
        import ray
        from ray.cluster_utils import Cluster

        self._ray, self._cluster, self._scratch, self._nodes = ray, Cluster(), scratch, {}

    def add(self, cpus, environment):
        before = os.environ.copy()
        os.environ.update(environment)
        node = self._cluster.add_node(num_cpus=cpus, temp_dir=str(self._scratch), **NODE)
        os.environ.update({name: before.get(name, "") for name in environment})
        self._nodes[node.node_id] = node
        return node.node_id, self._cluster.address

    def add_process(self, cpus, environment):
        """It inherits the settings that confine Ray."""
        call = f"hold_node({self._cluster.address!r}, {cpus}, {str(self._scratch)!r})"
        child = subprocess.Popen(
            [sys.executable, "-c", f"from {__spec__.name} import hold_node; {call}"],
            env=os.environ | environment | {"PYTHONPATH": str(ROOT)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
        )
        return child.stdout.readline().strip(), child.pid

    def remove(self, node):
        self._cluster.remove_node(self._nodes.pop(node), allow_graceful=False)

    def kill_actor(self, namespace, name):
        self._connect()
        self._ray.kill(self._ray.get_actor(name, namespace))

    def names_in(self, namespace):
        from ray.experimental.internal_kv import _internal_kv_list

        self._connect()
        actors = self._ray.util.list_named_actors(all_namespaces=True)
        keys = _internal_kv_list(b"", namespace=namespace)
        return [a["name"] for a in actors if a["namespace"] == namespace] + [*map(repr, keys)]

    def _connect(self):
        if not self._ray.is_initialized():
            self._ray.init(self._cluster.address, log_to_driver=False)


def hold_node(address, cpus, scratch):
    """`ray start` does not join on loopback. It makes this object, which handles SIGTERM."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    ports = {"min_worker_port": 0, "max_worker_port": 0, "node_manager_port": 0}
    ports["dashboard_agent_listen_port"] = None
    asked = RayParams(gcs_address=address, num_cpus=cpus, temp_dir=scratch, **ports, **NODE)
    print(Node(asked, head=False, shutdown_at_exit=True).node_id, file=answers, flush=True)
    while True:
        time.sleep(1)


def main(scratch):
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    adopt_orphans()
    try:
        owner = ClusterOwner(scratch)
        for line in sys.stdin:
            verb, *arguments = json.loads(line)
            print(json.dumps(getattr(owner, verb)(*arguments)), file=answers, flush=True)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    kill_descendants()
    os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
