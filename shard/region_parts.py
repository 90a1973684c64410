"""Builds the parts of a region, and gives each the others that it needs."""

from collections.abc import Callable

from shard.border.exchange import Exchange
from shard.border.far_watchers import FarWatchers
from shard.border.ghosts import Ghosts
from shard.border.handoff import HandoffLink
from shard.border.listing import Lister
from shard.budget import TickBudget
from shard.clock import GameTime
from shard.entities.history import History
from shard.entities.layers import Layers
from shard.entities.next_commit import NextCommit
from shard.entities.parts import Adoption
from shard.entities.population import Population
from shard.entities.round_trips import RoundTrips
from shard.entities.schedule import SLACK, Schedule
from shard.entities.table import Table
from shard.entities.territory import Territory
from shard.entities.tombstones import Tombstones
from shard.entities.updates import Updates
from shard.examination import Examiner
from shard.frames.channels import RegionChannels
from shard.frames.clients import ClientRows
from shard.frames.encoder import FrameEncoder
from shard.frames.limiter import BandwidthLimiter
from shard.frames.pacing import SnapshotPacer
from shard.frames.publisher import Publisher
from shard.frames.surroundings import Surroundings
from shard.frames.survey import Surveyor
from shard.game.context import ShardContext
from shard.game.game import Game, seal, terrains_of
from shard.inspection.reporter import Reporter
from shard.interest.area_of_interest import AreaOfInterest
from shard.interest.client_cameras import ClientCameras
from shard.interest.groups import GroupLinks
from shard.interest.hits import HitQueries, with_rewind_if_needed
from shard.interest.queries import GameQueries
from shard.interest.removals import Removals
from shard.interest.sensors import Sensors
from shard.interest.tick_paths import TickPaths
from shard.interest.view_updater import ViewUpdater
from shard.loading import Loader
from shard.machine import Envelope
from shard.messages.border import BatchSender
from shard.messages.storage import Mail, Opened
from shard.movement.movement import Movement
from shard.movement.planner import WalkPlanner
from shard.movement.pursuits import Pursuits
from shard.movement.rerouting import Rerouting
from shard.movement.roaming import Roamers
from shard.movement.searches import Searches
from shard.movement.steering import PlayerSteering
from shard.movement.walls import Walls
from shard.overload import OverloadMonitor
from shard.players.commands import Commands
from shard.players.connections import Connections
from shard.players.logins import PendingLogins
from shard.players.outside_calls import OutsideCalls
from shard.players.request_queue import KEPT_SECONDS
from shard.runtime.answers import Answers
from shard.runtime.crash_marker import CrashMarker
from shard.runtime.effects import Effects
from shard.runtime.handler_runner import HandlerRunner
from shard.runtime.instances import Instances
from shard.runtime.mail import MailDelivery
from shard.runtime.random_stream import RandomStream
from shard.runtime.sensor_hooks import SensorHooks
from shard.runtime.table_loading import TableLoader
from shard.runtime.table_writes import TableWriter
from shard.runtime.time_limit import TimeLimit
from shard.runtime.timers import Timers, next_timer
from shard.schema.kinds import Kinds
from shard.settings import WorldSettings
from shard.stats import ShardStats

DORMANT_SECONDS = 2 * KEPT_SECONDS
"""A region that has owned nothing and been asked nothing for so long leaves out step 1."""


class RegionParts:
    """`Region` derives from this, and runs the parts in order."""

    def __init__(
        self,
        number: int,
        settings: WorldSettings,
        game: Game,
        kinds: Kinds,
        stats: ShardStats,
        opened: Opened,
        crash_marker: CrashMarker | None = None,
        time_limit: TimeLimit | None = None,
        on_error: Callable[[Exception], None] | None = None,
    ) -> None:
        seal(game)
        settings = with_rewind_if_needed(settings, kinds)
        self._settings, self._kinds, self._stats = settings, kinds, stats
        first_tick = max(opened.last_tick, int(opened.world_time * settings.tick_rate))
        self.time = GameTime(settings.tick_rate, first_tick)
        self._budget = TickBudget(settings.game_seconds, stats)
        self._time_limit = time_limit or TimeLimit(settings.handler_timeout)
        self._overload = OverloadMonitor(stats, settings.tick_seconds)
        self.table, self._updates = Table(), Updates()
        self.layers = Layers(self.table, settings.maps)
        self.territory = Territory(number, settings.handoff_margin, opened.regions, self.layers)
        self.next_commit = NextCommit(number, opened.epoch, opened.ids, self.time)
        self.population = Population(self.table, self.territory, self.next_commit, self.time)
        self.entities = self.population.entities
        self._build_views_and_movement(game, opened.nonce)
        self.walls.learn(opened.walls)
        self._build_frames_and_border(opened)
        self._build_runtime_and_players(game, crash_marker or CrashMarker(), on_error)

        # `cameras` must limit a camera before `views` announces it, `answers` must edit results
        # before `clients` copies them, and `movement` must stop a walk before `publisher` shows it.
        # `instances` may end a walk before `movement` schedules it.
        add = self.population.add_parts
        add(self.instances, self._timers, self._movement, self._cameras, self._views)
        add(self._sensors, self.aoi, self._tombstones, self._answers, self._clients)
        add(self._publisher, self._limiter, self._logins, self._connections)
        add(self._channels, self._rerouting, self._steering, self._history, self._round_trips)

        self.game_calls: list[Callable[[Game], object]] = []
        """Code that a test wants the game object to run in the next tick."""
        recovery = Adoption(opened.last_tick, last_run=self.time.of(opened.last_tick) + SLACK)
        self._recovered = [(record, recovery) for record in opened.entities]
        self._must_populate = opened.populate
        self.inbox: list[Mail] = []
        """What the next tick delivers."""
        self._adopted: list[int] = []
        self._replies: list[Envelope] = []
        """Answers to other processes. They leave with the frames, after the commit."""
        self._idle_ticks = 0
        """How many ticks in a row step 1 has had nothing to do."""
        self._dormant_after = max(4, round(DORMANT_SECONDS * settings.tick_rate))

    def _build_views_and_movement(self, game: Game, nonce: bytes) -> None:
        table, settings, kinds, commit = self.table, self._settings, self._kinds, self.next_commit
        layers, maps = self.layers, self.layers.maps
        untimed = self._time_limit.exempt
        self.walls = Walls(table, layers, terrains_of(game, maps, untimed), untimed, self._stats)
        self.aoi = aoi = AreaOfInterest(table, layers, settings, self.time, self.walls.terrain)
        self._groups = groups = GroupLinks()
        paths = TickPaths(table, self._updates, self.time, settings.max_speed)
        self._sensors = sensors = Sensors(self.entities, table, aoi, kinds, paths)
        self._removals = Removals(aoi, self.territory)
        self._views = ViewUpdater(table, aoi, groups, sensors, self._updates, commit, settings)
        self._cameras = ClientCameras(self._views, settings, maps, self.time)
        self.queries = GameQueries(table, aoi, self._views, kinds, game, settings, self.time)
        self._history, self._round_trips = (
            History(table, settings, self.time),
            RoundTrips(self.entities),
        )
        self._hits = HitQueries(
            table,
            aoi,
            self._views,
            self.queries,
            self._history,
            self.walls.terrain,
            kinds,
            settings,
            self._stats,
            self.time,
        )

        self._searches = searches = Searches(settings.tick_seconds)
        self._pursuits = Pursuits(table, aoi, searches, settings.view.reach)
        planner = WalkPlanner(layers, self.walls, searches)
        roamers = Roamers(table, searches, layers)
        self._steering = PlayerSteering(table, layers, settings, self._stats, self.time)
        self._movement = Movement(
            self.entities,
            table,
            self._updates,
            planner,
            searches,
            self._pursuits,
            roamers,
            self._steering,
            commit,
            self._budget,
            self.time,
        )
        self._rerouting = Rerouting(
            self.entities, table, planner, self._movement, self._pursuits, commit, self.time
        )
        self.teleporting = self._movement.teleporting
        self.context = ShardContext(
            settings,
            maps,
            self.time,
            self.queries,
            self._hits,
            planner,
            self._round_trips,
            kinds,
            commit,
            self.entities,
            nonce,
        )

    def _build_frames_and_border(self, opened: Opened) -> None:
        table, aoi, updates, removals = self.table, self.aoi, self._updates, self._removals
        territory, settings, time, epoch = self.territory, self._settings, self.time, opened.epoch
        teleporting, views, commit = self.teleporting, self._views, self.next_commit
        self._publisher = Publisher(
            self.entities,
            teleporting,
            table,
            aoi,
            views,
            updates,
            removals,
            commit,
            self._stats,
            time,
        )
        self._clients = ClientRows(teleporting, table, views, updates)
        self._channels = RegionChannels(commit, self._stats, time, settings.tick_rate)
        self._limiter = BandwidthLimiter(table, aoi, updates, settings)
        pacer = SnapshotPacer(self.entities, table, aoi, self._clients, self._stats, time)
        self._surroundings = Surroundings(
            self.entities, table, self.walls, views, updates, settings.terrain_radius
        )
        self._encoder = FrameEncoder(
            table, aoi, updates, removals, self._limiter, pacer, self._steering, time
        )
        self._surveyor = Surveyor(
            territory.region, epoch, table, self.layers, self._kinds, self._stats, time
        )

        self._tombstones = tombstones = Tombstones(settings.tick_rate, time, removals.destroyed)
        self.ghosts = ghosts = Ghosts(
            table, aoi, updates, removals, tombstones, self._history, time
        )
        far, groups = FarWatchers(table, territory, teleporting, settings), self._groups
        sender, lister = (
            BatchSender(opened.nonce, opened.last_tick),
            Lister(table, aoi, updates, self._history),
        )
        self.exchange = Exchange(
            epoch,
            sender,
            table,
            territory,
            groups,
            removals,
            ghosts,
            lister,
            far,
            self._history,
            settings,
            time,
        )
        self._handoffs = HandoffLink(
            epoch, opened.last_tick, self.population, removals, tombstones, time
        )

    def _build_runtime_and_players(
        self, game: Game, marker: CrashMarker, on_error: Callable[[Exception], None] | None
    ) -> None:
        population, entities, commit = self.population, self.entities, self.next_commit
        kinds, settings, stats, time = self._kinds, self._settings, self._stats, self.time
        budget, limit = self._budget, self._time_limit
        publisher, clients, cameras = self._publisher, self._clients, self._cameras
        due, set_aside = Schedule(entities, next_timer), population.set_aside
        writer = TableWriter(commit, stats)
        self.table_loader = tables = TableLoader(
            population, writer, commit, marker, limit, stats, settings.tick_seconds
        )
        self._effects = effects = Effects(
            population,
            publisher,
            self._channels,
            self._views,
            cameras,
            self._movement,
            self._pursuits,
            due,
            writer,
            clients,
            commit,
            time,
        )
        stream = RandomStream(settings.seed, self.territory.region)
        self._runner = runner = HandlerRunner(
            game, self.context, population, effects, commit, stats, marker, limit, stream, on_error
        )
        self.instances = Instances(
            population, self.territory, runner, effects, self.context, commit, budget, stats
        )
        self._surveyor.open_instances = self.instances.open_here
        self._answers = answers = Answers(entities, clients, commit, time, settings.local)
        self._timers = Timers(entities, due, runner, commit, budget, time)
        self._sensor_hooks = SensorHooks(
            entities, self._sensors, self.queries, runner, commit, budget
        )
        self._mail = MailDelivery(
            entities,
            set_aside,
            kinds,
            runner,
            answers,
            publisher,
            commit,
            marker,
            budget,
            stats,
            time,
        )

        self._logins = logins = PendingLogins(population, runner, commit, marker, time)
        self._connections = Connections(
            population,
            logins,
            runner,
            effects,
            clients,
            publisher,
            commit,
            budget,
            time,
            settings.grace,
        )
        self._commands = Commands(
            entities,
            self.teleporting,
            runner,
            answers,
            cameras,
            clients,
            self._hits,
            commit,
            marker,
            budget,
            time,
        )
        self._calls = OutsideCalls(population, logins, kinds, self.context, commit)
        self._examiner = Examiner(
            entities,
            logins,
            tables.services,
            kinds,
            effects,
            self.table,
            self.aoi,
            self.territory.region,
            time,
        )
        self._reporter = Reporter(
            entities,
            self.table,
            self.territory,
            self.aoi,
            self.walls,
            self._sensors.traps,
            self._examiner,
            kinds,
            settings.tick_rate,
            time,
        )
        self._loader = Loader(
            population, kinds, logins, tables, runner, commit, marker, limit, stats, time
        )
