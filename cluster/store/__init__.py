"""The store: the truth about the region map, epochs, and each entity's owner, state and inbox."""

from cluster.store.errors import LeaseLost, Outage, StoreError
from cluster.store.interface import Store
from cluster.store.location import Location, PostgresUrl
from cluster.store.opening import (
    await_release,
    check_store,
    open_store,
    stored_entities,
    stored_mail,
)
from cluster.store.service import StoreService

__all__ = [
    "LeaseLost",
    "Location",
    "Outage",
    "PostgresUrl",
    "Store",
    "StoreError",
    "StoreService",
    "await_release",
    "check_store",
    "open_store",
    "stored_entities",
    "stored_mail",
]
