"""One region's part of the world, and the work of each step of its tick. It knows no waiting."""

from shard.border.exchange import Exchange
from shard.border.handoff import hand_over
from shard.clock import Moment
from shard.entities.journal import Journal
from shard.entities.population import Population
from shard.entities.table import GHOST
from shard.examination import facts_about
from shard.frames.encoder import encode_frames
from shard.frames.pacing import Pacer
from shard.frames.survey import Surveyor
from shard.game import Rules
from shard.machine import Address, Envelope, gateway_address
from shard.messages.border import Sender
from shard.messages.operation import Examine, Examined
from shard.messages.play import FRAME_HEAD, Frames
from shard.messages.storage import Commit, Committed, Opened
from shard.play.step import Play
from shard.settings import WorldSettings
from shard.stats import ShardStats


class Region:
    def __init__(
        self, number: int, settings: WorldSettings, rules: Rules, stats: ShardStats, opened: Opened
    ) -> None:
        self._epoch = opened.epoch
        self._stats = stats
        self._adopted: list[int] = []
        self.examinations: list[tuple[Address, Examine]] = []
        self._examined: list[Envelope | None] = []
        self._journal = Journal(number, opened.epoch, opened.ids)
        self.population = Population(number, settings, rules, opened.regions, self._journal)
        self.population.moment = Moment.of(
            max(opened.last_tick, int(opened.world_time * settings.tick_rate)), settings.tick_rate
        )
        self._pacer = Pacer(self.population)
        self.play = Play(self.population, self._pacer, stats, opened)
        self.exchange = Exchange(
            self.population, opened.epoch, Sender(opened.nonce, opened.last_tick)
        )
        self.surveyor = Surveyor(self.population, stats, opened.epoch)

    def simulate(self, tick: int, *, last: bool) -> Commit:
        """Step 1, and the commit for step 2."""
        moment, began = Moment.of(tick, self.population.settings.tick_rate), self._stats.stopwatch()
        self._examined = [self._examine(*asked) for asked in self.examinations]
        self.examinations.clear()
        self.play.run(moment)
        commit = self._journal.close(tick, moment.now, save_every_walk=last)
        territory = self.population.territory
        commit.map_version, commit.settled = territory.newest.version, territory.settled
        self._adopted = commit.adopted
        self._stats.handoffs_out += len(self.population.departures)
        self._stats.lap("game", began)
        return commit

    def tell_neighbours(self, committed: Committed) -> list[Envelope]:
        """Step 3."""
        began = self._stats.stopwatch()
        self.play.arrivals.from_store(committed.arrivals)
        self.play.inbox = committed.mail
        followed = self.population.groups.follow(committed.links, committed.tick)
        self._journal.commit.followed += followed
        if committed.regions is not None:
            self.population.territory.learn(committed.regions)
        if committed.ids is not None:
            self._journal.add_ids(committed.ids)
        batches = self.exchange.batches(self._adopted)
        self._stats.lap("border", began)
        return batches

    def tell_clients(self) -> list[Envelope]:
        """Step 5."""
        population, stats = self.population, self._stats
        began = stats.stopwatch()
        requests = self.exchange.mirror()
        began = stats.lap("ghosts", began)
        population.sensors.note_watched(self.exchange.watched_rows(), population.news.landed)
        changes = population.removals.update_views(population.news.moved)
        population.sensors.read(changes, population.removals)
        began = stats.lap("views", began)
        frames = encode_frames(population, self._pacer, changes)
        dismissals = self.play.players.dismissals
        for gateway in list(dismissals):
            batch = frames.setdefault(gateway, Frames(population.moment.tick, b"", b""))
            batch.dismissals = dismissals.pop(gateway)
        handoffs = hand_over(population, self._pacer, self._epoch)
        population.end_tick()

        stats.lap("frames", began)
        stats.ticks += 1
        stats.enters += len(changes.entered)
        stats.leaves += len(changes.left)
        stats.pile_ups += population.sight.piled_up
        stats.delayed_searches += population.searches.waiting
        stats.entities = len(population.residents)
        stats.ghosts = int((population.table.role == GHOST).sum())
        stats.players = sum(len(batch.heads) for batch in frames.values()) // FRAME_HEAD.itemsize
        stats.mirrored_watchers = self.exchange.mirrored_watchers
        to_gateways = [Envelope(gateway_address(number), batch) for number, batch in frames.items()]
        to_gateways += self.play.players.logins.take_verdicts()
        requests += filter(None, self._examined)
        return handoffs + to_gateways + requests + self.surveyor.surveys(self._adopted)

    def _examine(self, asker: Address, request: Examine) -> Envelope | None:
        resident = self.population.residents.get(request.entity)
        if resident is None:
            return None
        if request.kick is not None:
            self.play.runner.kick(resident, request.kick)
        return Envelope(asker, Examined(request.nonce, facts_about(self.population, resident)))
