import http.client
import json
import math
from contextlib import closing

import pytest
from prometheus_client import CollectorRegistry
from prometheus_client.parser import text_string_to_metric_families

from cluster.links.sockets import LinkStats
from cluster.metrics.collector import StatsCollector
from cluster.metrics.series import GATEWAY_SERIES, LINK_SERIES, REGION_SERIES
from cluster.metrics.server import CommandEndpoint, MetricsServer
from cluster.metrics.timing import TickTimer
from gateway.sessions.stats import Stats
from shard.machine import STORE, Machine
from shard.messages.border import Resync
from shard.stats import ShardStats


def get(address, path):
    with closing(http.client.HTTPConnection(address, timeout=30)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.getheader("Content-Type"), response.read().decode()


@pytest.fixture
def served():
    registry = CollectorRegistry()
    server = MetricsServer(registry, 0, {"/targets": lambda: [{"targets": ["a:1"]}]})
    yield registry, server.address
    server.close()


def test_a_scrape_shows_current_counts_under_any_world_name(served):
    registry, address = served
    stats, labels = LinkStats(), {"world": 'a "b" \\ ü'}
    registry.register(StatsCollector(lambda: stats, LINK_SERIES, labels))
    stats.sent_bytes = 12
    families = {f.name: f for f in text_string_to_metric_families(get(address, "/metrics")[2])}
    sent = families["worldshard_link_sent_bytes"]
    assert sent.type == "counter"
    assert [(s.labels, s.value) for s in sent.samples] == [(labels, 12)]


def test_pages_are_json_and_others_are_not_found(served):
    _, address = served
    code, kind, body = get(address, "/targets")
    assert (code, kind, json.loads(body)) == (200, "application/json", [{"targets": ["a:1"]}])
    assert get(address, "/nothing")[0] == 404


def test_tick_buckets_are_cumulative_and_hold_their_upper_edge():
    registry, stats = CollectorRegistry(), ShardStats()
    registry.register(StatsCollector(lambda: stats, REGION_SERIES, {}))
    for seconds in (0.001, 0.0011, 7):
        stats.tick_duration.observe(seconds)
    name = "worldshard_tick_duration_seconds"
    edges = ("0.0005", "0.001", "0.0025", "1.0", "+Inf")
    counts = [registry.get_sample_value(f"{name}_bucket", {"le": edge}) for edge in edges]
    assert counts == [0, 1, 2, 2, 3]
    assert registry.get_sample_value(f"{name}_sum") == pytest.approx(7.0021)


def test_tick_time_is_the_work_of_every_call_and_none_of_the_waits(monkeypatch):
    class Busy(Machine):
        time = ticks = calls = 0

        def receive(self, sender, message, now):
            self.time += 1

        def advance(self, now):
            self.time += 10
            self.calls += 1
            self.ticks = self.calls // 2
            return math.inf

    busy, observed = Busy(), []
    monkeypatch.setattr("cluster.metrics.timing.perf_counter", lambda: busy.time)
    timer = TickTimer(busy, lambda: busy.ticks, observed.append)
    for _ in range(4):
        timer.receive(STORE, Resync(), 0)
        timer.advance(0)
        busy.time += 1000
    assert observed == [22, 22]


@pytest.mark.parametrize(
    ("key", "body", "status"),
    [("right", '{"a": 1}', 200), ("wrong", '{"a": 1}', 403), ("", "{}", 403), ("right", "[", 400)],
)
def test_a_command_needs_the_key_and_an_object(key, body, status):
    obeyed = []
    commands = CommandEndpoint("right", lambda request: obeyed.append(request) or {})
    with (
        closing(MetricsServer(CollectorRegistry(), 0, {}, commands)) as server,
        closing(http.client.HTTPConnection(server.address, timeout=60)) as connection,
    ):
        connection.request("POST", "/command", body, {"Authorization": f"Bearer {key}"})
        assert connection.getresponse().status == status
    assert obeyed == [{"a": 1}] * (status == 200)


def test_a_label_of_client_errors_has_the_same_values_whatever_is_counted():
    def labels():
        return [s.labels for family in registry.collect() for s in family.samples]

    registry, stats = CollectorRegistry(), Stats()
    registry.register(StatsCollector(lambda: stats, GATEWAY_SERIES, {}))
    before = labels()
    for counts in (stats.goodbyes, stats.http_refusals, stats.unanswered_refusals):
        counts.update(["timeout", "404", *(f"made up {number}" for number in range(50))])
    assert labels() == before
    assert registry.get_sample_value("worldshard_goodbyes_total", {"code": "timeout"}) == 1
    assert registry.get_sample_value("worldshard_goodbyes_total", {"code": "other"}) == 51
