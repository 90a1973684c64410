"""The sizes that both stores keep to."""

ID_BLOCK = 1 << 20

IDS_PER_GENERATION = 1 << 36
"""Skipped after a loss of commits, in which up to 65,536 blocks may have been given out."""

ARRIVALS_PER_COMMIT = 5000
MAIL_PER_COMMIT = 5000
BYTES_PER_COMMIT = 16 << 20

INBOX = 10_000
OFFLINE_INBOX = 1000
"""Further messages for an entity, and for a logged-out player, return to their senders."""

DROPPED_EXAMPLES = 20
"""How many kinds of dropped mail PostgreSQL reports from one batch, for the log."""

REMEMBERED_CONNECTIONS = 16
"""A repeat of an older login must not be taken for a newer one."""

NOTICE_TICKS = 3
"""From storing a map to its taking effect. Every region that is on time has it by then."""
