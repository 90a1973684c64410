"""The child process that joins an existing Ray cluster for one command, and contacts nothing else.

It ends when its channel closes.
"""

import json
import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from cluster.config.addresses import AUTO
from cluster.errors import NotAnswering, UserError
from cluster.launch.channel import Answer, Channel, ClusterRequest, Failed, join_parent

_SETTINGS = {
    # Otherwise Ray swaps a loopback address for that of the route to a public DNS server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}

_JOB = "RAY_JOB_CONFIG_JSON_ENV_VAR"


def connect(address: str, namespace: str) -> str:
    """Return the head's address. Ray reads its settings on import, so this must come first."""
    if "ray" in sys.modules:
        raise RuntimeError("Ray was imported before its settings were made")
    if not any(process.info["name"] == "raylet" for process in psutil.process_iter(["name"])):
        raise UserError(
            "this machine runs no Ray node; run the command on a node of the cluster, "
            "or send it there with `ray job submit`"
        )
    os.environ.update(_SETTINGS)
    _drop_job_working_dir()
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


def _drop_job_working_dir() -> None:
    """Under `ray job submit`, actors inherit the job's environment but for its working folder."""
    if _JOB in os.environ:
        job = json.loads(os.environ[_JOB])
        (job.get("runtime_env") or {}).pop("working_dir", None)
        os.environ[_JOB] = json.dumps(job)


@contextmanager
def _reporting_errors(channel: Channel) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        channel.send(Failed(str(error), isinstance(error, NotAnswering)))
    except Exception as error:
        cause = next(iter(str(error).splitlines()), "")
        channel.send(Failed(f"the Ray cluster failed: {type(error).__name__}: {cause:.200}"))


def main(address: str, namespace: str) -> None:
    launch, channel = join_parent()
    with _reporting_errors(channel):
        address = connect(address, namespace)
        from cluster.launch.existing_ray.requests import RequestHandler  # which imports Ray

        handler = RequestHandler(launch.world(), address, channel)
        channel.send(Answer({"address": address}))
        while channel.open and isinstance(request := channel.receive(None), ClusterRequest):
            with _reporting_errors(channel):
                channel.send(handler.handle(request))
    if ray := sys.modules.get("ray"):
        ray.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:3])
    os._exit(0)
