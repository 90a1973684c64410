"""What a running world keeps in the temporary folder, and what it clears from there."""

import os
import subprocess
import sys

from cluster.launch.private_ray.ray_processes import KEPT_WORKER_LOGS, RayProcesses
from cluster.operating_system.files import protect_from_cleaning
from tests.needs import need


def test_systemd_cleans_all_but_a_protected_folder(tmp_path):
    for name in ("protected", "other"):
        (tmp_path / "tmp" / name / "below").mkdir(parents=True)
        (tmp_path / "tmp" / name / "below" / "token").touch()
    (rules := tmp_path / "rules.conf").write_text(f'e "{tmp_path / "tmp"}" - - - 0\n')
    protect_from_cleaning(tmp_path / "absent", tmp_path / "tmp" / "protected")
    subprocess.run([need("systemd-tmpfiles"), "--clean", rules], check=True)
    assert [path.parts[-3] for path in tmp_path.rglob("token")] == ["protected"]


def test_only_the_latest_logs_of_ended_workers_are_kept(tmp_path):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        pass
    (logs := tmp_path / "session_latest" / "logs" / "events").mkdir(parents=True)
    kept = ["raylet.out", "gcs_server.out.1", f"python-core-worker-ab_{os.getpid()}.log"]
    old = [f"worker-ab-01000000-{ended.pid}.err", f"events/event_CORE_WORKER_{ended.pid}.log"]
    recent = [f"python-core-worker-{n}_{ended.pid}.log" for n in range(KEPT_WORKER_LOGS)]
    for second, name in enumerate([*kept, *old, *recent]):
        (logs.parent / name).touch()
        os.utime(logs.parent / name, (second, second))
    RayProcesses(tmp_path).prune_worker_logs()
    assert {path.name for path in logs.parent.rglob("*.*")} == {*kept, *recent}
