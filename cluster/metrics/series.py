"""Every series that a world exports, with the attribute of a machine's statistics that it shows."""

from typing import NamedTuple

from gateway.protocol import Code


class Series(NamedTuple):
    """A histogram if its attribute is one, a counter if its name ends in `_total`, else a gauge."""

    stat: str
    name: str
    help: str
    label: str | tuple[str, ...] | None = None
    """For an attribute that is a mapping: the label, or labels, that its keys become."""
    values: tuple[str, ...] = ()
    """If given, the only values of the label. Each is exported from the start, at 0, so that
    Prometheus sees its first rise. Any other key counts as `other`."""


REGION_SERIES = (
    Series("tick_duration", "tick_duration_seconds", "A tick's work, without its waits."),
    Series("step_seconds", "tick_step_seconds_total", "A tick's work, by step.", "step"),
    Series("load", "region_load_ratio", "CPU time of a tick over its length, smoothed over 1 s."),
    Series("ticks", "ticks_total", "Ticks run."),
    Series("skipped_ticks", "skipped_ticks_total", "Tick numbers skipped for being late."),
    Series("over_budget_ticks", "over_budget_ticks_total", "Ticks that left game code waiting."),
    Series(
        "overload_causes", "overload_ratio", "Share of an overload, by its main cause.", "cause"
    ),
    Series("commit_duration", "commit_duration_seconds", "From sending a commit to its answer."),
    Series("border_wait", "border_wait_seconds", "A tick's wait for its neighbours' batches."),
    Series("missed_deadlines", "missed_deadlines_total", "Waits for a neighbour given up."),
    Series("clock_skew", "clock_skew_seconds", "How far its clock was lately from the store's."),
    Series("entities", "entities", "Entities that the region owns."),
    Series("ghosts", "ghosts", "Entities of other regions that it mirrors."),
    Series("players", "players", "Connected players that it owns."),
    Series("instances", "instances", "Instances that are open in it.", "map"),
    Series("instances_opened", "instances_opened_total", "Instances that it has populated."),
    Series("steering_steps", "steering_steps_total", "Steps of steering players that it has run."),
    Series("steering_stalls", "steering_stalls_total", "Walks that stopped for a late step."),
    Series("rewinds", "rewinds_total", "Queries that commands have asked to rewind."),
    Series("limited_rewinds", "limited_rewinds_total", "Rewinds cut to movement.max_rewind."),
    Series("wall_edits", "wall_edits_total", "Calls of set_walls that it has committed."),
    Series("late_walls", "late_walls_total", "Blocks of walls whose edits reached it late."),
    Series("mirrored_watchers", "mirrored_watchers", "Others' far watchers that it serves."),
    Series("visible_pairs", "visible_pairs", "Pairs of a watcher and an entity in its view."),
    Series("filling_views", "filling_views", "Players whose snapshot is still filling in."),
    Series("enters", "enters_total", "Entities that entered a view."),
    Series("leaves", "leaves_total", "Entities that left a view."),
    Series("trap_passes", "trap_passes_total", "Passes right through a trap between two ticks."),
    Series("values_edited", "values_edited_total", "Changes of large values sent as edits."),
    Series("values_sent_whole", "values_sent_whole_total", "Changes of large values sent whole."),
    Series("delayed_searches", "delayed_searches_total", "Ticks that searches for paths waited."),
    Series("pile_ups", "pile_ups_total", "Ticks whose views were cut short by view.max_pairs."),
    Series("handoffs_out", "handoffs_out_total", "Entities handed to another region."),
    Series("handoffs_in", "handoffs_in_total", "Entities taken from another region."),
    Series("handoff_latency", "handoff_latency_seconds", "Game time between two owners' ticks."),
    Series("handler_seconds", "handler_seconds_total", "Time in game code.", "class"),
    Series("handler_calls", "handler_calls_total", "Runs of handlers and hooks.", "class"),
    Series("handler_failures", "handler_errors_total", "Runs of game code that raised.", "class"),
    Series("interruptions", "handler_interruptions_total", "Runs past the time limit.", "class"),
    Series("set_aside", "set_aside_entities", "Entities that it owns and cannot run."),
    Series("table_rows", "table_rows", "Rows of its services' tables that are in memory."),
    Series("table_writes", "table_writes_total", "Rows of tables that were stored or deleted."),
    Series("loading_services", "loading_services", "Services that wait for their tables' rows."),
    Series("dropped_messages", "dropped_messages_total", "Returns and replies that nothing took."),
    Series("dropped_events", "dropped_events_total", "Group events that a member was not shown."),
    Series("published_lines", "published_lines_total", "Lines published on channels."),
    Series("dropped_lines", "dropped_lines_total", "Lines past a region's limit for a tick."),
)

GATEWAY_SERIES = (
    Series("connections", "connections", "Open connections, logged in or not."),
    Series("clients", "clients", "Clients that are logged in."),
    Series("queued_logins", "queued_logins", "Clients that wait for their turn to log in."),
    Series("inspectors", "inspectors", "Connections that inspect the world."),
    Series("frames", "frames_total", "Frames sent to clients."),
    Series("bytes", "frame_bytes_total", "Bytes in frames sent to clients."),
    Series("dropped", "dropped_frames_total", "Frames that were stale or for a slow client."),
    Series("inputs", "inputs_total", "Moves and commands taken from clients."),
    Series("refusals", "refusals_total", "Connections ended for a bad message or a limit."),
    Series(
        "goodbyes", "goodbyes_total", "Connections that the gateway ended.", "code", tuple(Code)
    ),
    Series(
        "unanswered_refusals",
        "door_refusals_total",
        "Sockets closed with no answer.",
        "code",
        ("too_many", "timeout", "bad_tls"),
    ),
    Series(
        "http_refusals",
        "http_refusals_total",
        "HTTP requests refused.",
        "status",
        ("400", "403", "404", "405", "408", "426", "429", "431", "503"),
    ),
    Series("latency", "command_latency_seconds", "From an input to the frame that applied it."),
    Series("resyncs", "resyncs_total", "Snapshots asked for after a client's first."),
    Series("affinity_redirects", "affinity_redirects_total", "Players sent to a nearer gateway."),
    Series("descriptions", "sent_descriptions_total", "Descriptions of the game sent to clients."),
    Series("subscriptions", "subscriptions", "Pairs of a client and a channel that it is in."),
    Series("lines", "sent_lines_total", "Lines of channels, for each client that got one."),
    Series(
        "skipped_lines",
        "skipped_lines_total",
        "Lines of channels that were not sent.",
        "cause",
        ("late", "flood", "full_frame"),
    ),
)

KEY_SERIES = (
    Series("keys", "token_keys", "Public keys that tokens are checked against."),
    Series(
        "refreshes",
        "key_refreshes_total",
        "Reads of the file or URL of public keys.",
        "result",
        ("unchanged", "changed", "failed"),
    ),
)

STORE_SERIES = (
    Series("batch_duration", "store_batch_duration_seconds", "One transaction of requests."),
    Series("requests", "store_requests_total", "Commits, logins and other requests answered."),
    Series("size", "store_size_bytes", "The store on disk, measured every 10 s."),
    Series("stalled", "store_stalled", "1 while the database does not answer or cannot write."),
    Series("dropped_mail", "store_dropped_messages_total", "Messages with no target or sender."),
    Series("dropped_events", "store_dropped_events_total", "Group events that reached no inbox."),
)

WORKER_SERIES = (
    Series("tries", "task_tries_total", "Tries of tasks that have ended.", ("task", "outcome")),
    Series("given_up", "tasks_given_up_total", "Tasks whose last try has failed.", "task"),
    Series("running", "running_tasks", "Tries that are under way.", "task"),
    Series("backlog", "task_backlog", "Tasks that are waiting or running.", "task"),
    Series("delays", "task_delay_seconds", "How long a due task has waited for its turn.", "task"),
    Series("duration", "task_duration_seconds", "One try of a task."),
    Series("abandoned", "abandoned_task_threads", "Threads still in a try that has timed out."),
)

API_SERIES = (
    Series("requests", "api_requests_total", "Requests to the HTTP API.", ("operation", "status")),
)

COORDINATOR_SERIES = (
    Series("up", "member_up", "1 while a member is ready and heard from.", "member"),
    Series("nodes", "member_info", "Always 1. Names a member's node.", ("member", "node")),
    Series("started", "started", "1 once every member has been ready."),
    Series("restarts", "member_restarts_total", "Replacements of a member.", "member"),
    Series(
        "recovery", "recovery_duration_seconds", "From a member's last word to its replacement's."
    ),
    Series("spares", "spares", "Warm processes that are ready to take over."),
    Series("tick_period", "tick_period_seconds", "The length of a tick."),
    Series("shards", "shards", "Regions on the map."),
    Series("wanted_shards", "wanted_shards", "Regions that the world is scaling to."),
    Series("map_version", "map_version", "The map's version, which rises while borders move."),
    Series("code", "code_info", "Always 1. Names the version of the game that runs.", "version"),
    Series("deploys", "deploys_total", "Deploys that have ended.", "outcome", ("done", "failed")),
    Series("deploy_pause", "deploy_pause_seconds", "How long the last deploy paused the world."),
    Series("imbalance", "imbalance_ratio", "The busiest region's load over the mean."),
    Series("crowded", "crowded", "1 while there is a crowd that more borders do not relieve."),
    *(
        Series(edge, f"region_{edge}_units", f"The {edge} of a region's bounds.", "region")
        for edge in ("x0", "y0", "x1", "y1")
    ),
)

LINK_SERIES = (
    Series("sent_bytes", "link_sent_bytes_total", "Bytes queued for other processes."),
    Series("received_bytes", "link_received_bytes_total", "Bytes taken from other processes."),
    Series("dropped_batches", "link_dropped_batches_total", "Batches for a slow or unknown peer."),
    Series("malformed_batches", "link_malformed_batches_total", "Batches refused as malformed."),
    Series("refused_peers", "link_refused_peers_total", "Peers refused for a wrong key."),
)
