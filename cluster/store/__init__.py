"""The store: the truth about the region map, epochs, and each entity's owner, state and inbox.

logic/ decides what each request reads and writes, for any database. Each kind of database has a
package of its own, as sqlite/ and postgres/ do. It implements `Database` and `Connection` of
interface.py, and `database_at` picks it by the location that location.py has parsed.
"""

from cluster.store.databases import join_store, open_store, stored_entities, stored_mail
from cluster.store.location import Location
from cluster.store.logic.store import Store

__all__ = ["Location", "Store", "join_store", "open_store", "stored_entities", "stored_mail"]
