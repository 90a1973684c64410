"""What can be checked of configs/kuberay.yaml without Kubernetes."""

import json
import os
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import yaml

from cluster.coordinator.gateway_scaler import EVACUATION_SECONDS
from tests.needs import need

CLUSTER, _ = yaml.safe_load_all((Path(__file__).parents[2] / "configs/kuberay.yaml").read_text())
(WORKERS,) = CLUSTER["spec"]["workerGroupSpecs"]
POD = WORKERS["template"]["spec"]
(CONTAINER,) = POD["containers"]


def test_kuberay_hands_out_the_token_for_the_tested_ray():
    assert CLUSTER["spec"]["authOptions"] == {"mode": "token", "secretName": "worldshard"}
    assert CLUSTER["spec"]["rayVersion"].split(".")[:2] == version("ray").split(".")[:2]


def test_a_pod_outlasts_rays_drain_which_outlasts_a_gateways_move():
    environment = {entry["name"]: entry["value"] for entry in CONTAINER["env"]}
    drain = float(environment["RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S"])
    assert EVACUATION_SECONDS < drain < POD["terminationGracePeriodSeconds"]


def test_ray_becomes_the_containers_first_process_and_gets_its_arguments_whole():
    need("bash")
    assert CLUSTER["metadata"]["annotations"]["ray.io/overwrite-container-cmd"] == "true"
    program = "import json, os, sys; print(json.dumps([os.getpid(), sys.argv[1]]))"
    start = shlex.join([sys.executable, "-c", program, '--resources={"a b": 1}'])
    shell = subprocess.Popen(
        CONTAINER["command"] + CONTAINER["args"],
        env=os.environ | {"KUBERAY_GEN_RAY_START_CMD": start},
        stdout=subprocess.PIPE,
    )
    assert json.loads(shell.communicate()[0]) == [shell.pid, '--resources={"a b": 1}']
