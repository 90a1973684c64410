"""The parts of a deployment to an existing cluster that need no Ray."""

import asyncio
import fcntl
import json
import shutil
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from pkgutil import resolve_name

import pytest

from cluster.actors.pool import placement
from cluster.actors.pool.nodes import Node, probe
from cluster.actors.versions import version_mismatch
from cluster.config.gateway_options import gateway_options
from cluster.errors import UserError
from cluster.game_code import archive
from cluster.launch.control import fetch_status, stop_world
from cluster.launch.existing_ray.driver import explain
from cluster.launch.existing_ray.lifecycle import start_on_cluster
from cluster.launch.preflight import check_world, claim
from cluster.links.sockets import Links
from cluster.operating_system.network import Binding
from cluster.run.files import RunFiles
from shard.machine import STORE
from shard.messages.border import Resync

SAMPLES = sorted((Path(__file__).parents[2] / "configs").glob("*.toml"))


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_every_sample_world_passes_its_check(sample, world_of, monkeypatch, request):
    monkeypatch.setenv("WORLDSHARD_SECRET", "s" * 64)
    text, database = sample.read_text(), "postgresql://game@db.internal/game"
    if "postgresql://" in text:
        assert database in text
        text = text.replace(database, request.getfixturevalue("postgres_url"))
    check_world(world_of(text))


@pytest.mark.parametrize(
    ("in_file", "in_shell", "meant"),
    [
        (None, "", None),
        (None, "head:6379", "head:6379"),
        ("auto", "", "auto"),
        ("auto", "head:6379", "head:6379"),
        ("[::1]:6379", "head:6379", "[::1]:6379"),
        ("local", "http://head:8265", None),
    ],
)
def test_the_file_names_the_cluster_before_the_shell(
    world_of, monkeypatch, in_file, in_shell, meant
):
    monkeypatch.setenv("RAY_ADDRESS", in_shell)
    assert world_of(f'[cluster]\naddress = "{in_file}"' if in_file else "").ray_address() == meant


def test_a_dashboards_url_is_no_address(world_of, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "http://head:8265")
    with pytest.raises(UserError, match=r"RAY_ADDRESS must be .* not a URL"):
        world_of().ray_address()


def test_an_unreachable_cluster_changes_nothing(world_of):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        world = world_of(f'[cluster]\naddress = "{address}"')
        for command in (
            lambda: start_on_cluster(world, address, print),
            lambda: fetch_status(world),
            lambda: stop_world(world, print),
        ):
            with pytest.raises(UserError, match=f"cannot reach a Ray cluster at {address}"):
                command()
    assert not (world.folder / "state").exists()


def test_a_store_in_a_jobs_folder_is_refused(world_of):
    world = world_of(folder="runtime_resources/working_dir_files/_ray_pkg_1")
    with pytest.raises(UserError, match="job's temporary folder"):
        start_on_cluster(world, "auto", print)


def test_the_classes_that_a_released_world_pickles_keep_their_names():
    for name in ("actors.host:HostState", "actors.host:Appointment", "launch.processes:ProcessId"):
        assert isinstance(resolve_name(f"cluster.{name}"), type)
    resolve_name("cluster.launch.existing_ray.requests")
    assert resolve_name("shard.regions:Rect")(0, 1, 2, 3).x1 == 2


def test_the_actors_load_no_numba_until_a_host_needs_it():
    program = "import sys, cluster.actors.coordinator; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_other_versions_are_named():
    from ray._private.utils import check_version_info

    with pytest.raises(RuntimeError) as raised:
        check_version_info({"ray_version": "2.9.0", "python_version": "3.9.1"}, "node")
    assert "runs Ray 2.9.0 on Python 3.9.1, and this command Ray" in explain(raised.value, "a:1")
    assert "has no worldshard" in version_mismatch(
        "n", "a", {"worldshard": ""}, {"worldshard": "1"}
    )
    assert "has Python 3.9.1" in version_mismatch(
        "n", "a", {"Python": "3.9.1"}, {"Python": "3.9.2"}
    )


def test_a_run_cannot_return_to_a_store_that_was_started_again(world_of):
    world = world_of()
    files = RunFiles(world)
    with claim(world, private=False):
        earlier = files.read().id
    with claim(world, private=False) as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        with pytest.raises(UserError, match="started elsewhere"):
            files.join(earlier)
        files.join(files.read().id)
    with pytest.raises(UserError, match="already running"):
        claim(world)


def test_a_code_bundle_has_the_game_and_nothing_private(world_of, tmp_path_factory):
    key = "-----BEGIN PRIVATE KEY-----\nMIIE"
    sent = {"game.py": "", "maps/hills.csv": "1", "tls.pem": key, "cert.pem": "", "w.db.txt": ""}
    kept = ["state/a", ".git/a", ".env", "env/pyvenv.cfg", "env/a.py", "hush", "w.db", "w.db-wal"]
    world = world_of(
        '[cluster]\nstore = "w.db"\n[auth]\nsecret_file = "hush"\n'
        '[gateway]\ntls_key = "tls.pem"\ntls_certificate = "cert.pem"',
        sent
        | dict.fromkeys([*kept, "w.db.key", "jwt.key", "live.env", "monday.backup"], "")
        | {"signing.pem": key, "account.json": json.dumps({"private_key": key})},
    )
    (world.folder / "maps" / "loop").symlink_to(world.folder)
    (world.folder / "alias").symlink_to("hush")
    (world.folder / "state-alias").symlink_to("state/a")
    there = tmp_path_factory.mktemp("node") / "there"
    for _ in range(2):
        archive.unpack(archive.pack(world).archive, there)
    arrived = {path.relative_to(there).as_posix() for path in there.rglob("*") if path.is_file()}
    assert arrived == {*sent, "world.toml"}


def test_files_that_were_cleaned_away_are_unpacked_again_and_no_others(world_of, tmp_path_factory):
    packed = archive.pack(world_of("", {"game.py": "code", "maps/hills.csv": "1"}))
    there = tmp_path_factory.mktemp("node") / "there"
    assert not archive.is_unpacked(there)
    archive.unpack(packed.archive, there)
    assert archive.is_unpacked(there)
    shutil.rmtree(there / "maps")
    (there / "game.py").write_text("in use")
    assert not archive.is_unpacked(there)
    archive.unpack(packed.archive, there)
    assert [(there / name).read_text() for name in ("maps/hills.csv", "game.py")] == ["1", "in use"]


def test_a_code_bundle_that_is_too_large_or_lacks_the_game_is_refused(world_of, monkeypatch):
    with pytest.raises(UserError, match=r"line 2: \.\./game\.py is not among the files"):
        archive.pack(world_of('[world]\ngame = "../game.py"', {"../game.py": ""}, "game"))
    monkeypatch.setattr(archive, "MAX_BYTES", 100)
    with pytest.raises(UserError, match="most of it in films"):
        archive.pack(world_of("", {"films/intro": "x" * 101}))


@pytest.mark.parametrize(
    ("keys", "node", "url"),
    [
        ("", "10.0.0.2", "ws://127.0.0.1:7782"),
        ('host = "0.0.0.0"', None, "ws://127.0.0.1:7782"),
        ('host = "0.0.0.0"', "10.0.0.2", "ws://10.0.0.2:7782"),
        ('host = "::"', "fd00::2", "ws://[fd00::2]:7782"),
        ('public_url = "wss://example.com/"', "10.0.0.2", "wss://example.com"),
        ('public_url = "ws://example.com:{port}"', None, "ws://example.com:7782"),
    ],
)
def test_a_gateways_url(world_of, keys, node, url):
    assert world_of(f"[gateway]\n{keys}").gateway_url(5, node) == url


def test_a_public_url_needs_logins_and_allows_its_own_pages(world_of):
    world = world_of('[gateway]\npublic_url = "wss://example.com:{port}/play"')
    assert "https://example.com:7782" in gateway_options(world).origins
    with pytest.raises(UserError, match="line 2: other machines can reach this world"):
        check_world(world)


def test_links_keep_to_their_ports(free_ports):
    port = free_ports(1)
    binding = Binding("127.0.0.1", [port])
    with closing(Links(STORE, b"secret", [Resync], binding)) as links:
        assert links.endpoint == f"tcp://127.0.0.1:{port}"
        with pytest.raises(UserError, match=r"cluster\.ports"):
            Links(STORE, b"secret", [Resync], binding)


@pytest.mark.parametrize("flaw", ["suspect", "unreachable", "avoided", "mismatch", "ends_at"])
def test_no_host_is_placed_on_a_flawed_or_full_node(flaw):
    flawed = Node("a", "10.0.0.1", free_cpus=8, checked=True, **{flaw: True})
    nodes = [
        flawed,
        Node("b", "10.0.0.2", free_cpus=1, checked=True),
        Node("new", "10.0.0.3", free_cpus=8),
    ]
    assert placement.spread(nodes, 1, lambda _: (0,)).node == "b"
    assert placement.spread(nodes, 2, lambda _: (0,)).node is None


def test_a_starting_host_is_not_placed_anew_because_an_excluded_node_has_left_or_is_back():
    nodes = good, _ = [Node(name, name) for name in "ab"]
    starting = placement.Placement("a", excluded=frozenset("b"))
    assert not starting.is_outdated([good])
    assert not starting.is_outdated(nodes)
    assert starting._replace(node=None).is_outdated(nodes)


def test_a_member_goes_home_while_it_can_and_never_leaves_its_only_machine():
    nodes = home, _ = [Node(name, name, checked=True) for name in "ab"]
    assert placement.candidates(nodes, None, "a") == [home]
    home.avoided = True
    assert placement.candidates(nodes, None, "a") is None
    assert placement.candidates(nodes, "a", "a") == [home]
    home.ends_at = 30.0
    assert placement.candidates(nodes, "a", "a") == []
    home.ends_at, home.unreachable = None, True
    assert placement.candidates(nodes, "a", "a") == []


async def test_a_frozen_node_does_not_answer_a_probe():
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        assert not await probe(*frozen.getsockname())
    async with await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1") as alive:
        for _ in range(60):
            if await probe(*alive.sockets[0].getsockname()):
                return
    pytest.fail("a server that answers was taken for dead")
