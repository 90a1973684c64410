"""The store: the truth about the region map, epochs, and each entity's owner, state and inbox.

Each kind of database has a package here, as sqlite/ and postgres/ do. It implements `Database` and
`Store` of interface.py, and `database_at` picks it by the location that location.py has parsed.
"""

from cluster.store.databases import open_store, stored_entities, stored_mail
from cluster.store.interface import Store
from cluster.store.location import Location

__all__ = ["Location", "Store", "open_store", "stored_entities", "stored_mail"]
