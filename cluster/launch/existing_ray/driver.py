"""Joins an existing Ray cluster as a driver, and contacts nothing else."""

import json
import logging
import os
import re
import sys

import psutil

from cluster.config.addresses import AUTO
from cluster.errors import UserError

_SETTINGS = {
    # Otherwise Ray swaps a loopback address for that of the route to a public DNS server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}

_JOB = "RAY_JOB_CONFIG_JSON_ENV_VAR"


def connect(address: str, namespace: str) -> str:
    """Return the head's address. Ray must not have been imported, since it reads settings then."""
    if "ray" in sys.modules:
        raise RuntimeError("Ray was imported before its settings were made")
    if not any(process.info["name"] == "raylet" for process in psutil.process_iter(["name"])):
        raise UserError(
            "this machine runs no Ray node; run the command on a node of the cluster, "
            "or send it there with `ray job submit`"
        )
    os.environ.update(_SETTINGS)
    _leave_the_jobs_folder()
    os.chdir("/")  # Ray puts the working folder first on its workers' import path
    import ray

    try:
        ray.init(address, namespace=namespace, log_to_driver=False, logging_level=logging.ERROR)
    except Exception as error:
        raise UserError(explain(error, address)) from None
    return str(ray.get_runtime_context().gcs_address)


def explain(error: Exception, address: str) -> str:
    text = f"{error} {error.__cause__ or ''}".strip() or type(error).__name__
    cluster = "the Ray cluster" if address == AUTO else f"the Ray cluster at {address}"
    if "Authentication" in type(error).__name__ or "authentication" in text.lower():
        return (
            f"{cluster} needs a token that this shell lacks or has wrong; set RAY_AUTH_TOKEN to "
            "what `ray get-auth-token` prints on its head, or RAY_AUTH_MODE=disabled if it has none"
        )
    if len(versions := re.findall(r"Ray: (\S+)\s+Python: (\S+)", text)) == 2:
        theirs, ours = (f"Ray {ray} on Python {python}" for ray, python in versions)
        return f"{cluster} runs {theirs}, and this command {ours}; install the same versions"
    if address == AUTO and isinstance(error, ConnectionError):
        return "found no running Ray cluster on this machine; start one, or set cluster.address"
    return f"cannot join {cluster}: {text.splitlines()[0]:.200}"


def _leave_the_jobs_folder() -> None:
    """The actors get the world's own folder, and keep the rest of a job's environment."""
    if _JOB in os.environ:
        job = json.loads(os.environ[_JOB])
        (job.get("runtime_env") or {}).pop("working_dir", None)
        os.environ[_JOB] = json.dumps(job)
