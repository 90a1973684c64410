"""The sizes that both stores keep to."""

ID_BLOCK = 1 << 20

IDS_PER_GENERATION = 1 << 36
"""Ids that are skipped after a loss of commits, enough for 65,536 blocks given out and lost."""

ARRIVALS_PER_COMMIT = 5000
MAIL_PER_COMMIT = 5000
BYTES_PER_COMMIT = 16 << 20

INBOX = 10_000
OFFLINE_INBOX = 1000
"""The most messages that wait for an entity, and for a logged-out player. Any more are returned."""

DROPPED_EXAMPLES = 20
"""How many kinds of dropped mail PostgreSQL reports from one batch, for the log."""

REMEMBERED_CONNECTIONS = 16
"""How many of an account's logins are remembered, so that a repeat is not taken for a new one."""

NOTICE_TICKS = 3
"""A new map takes effect this long after it is stored. A region that is on time has it by then."""
