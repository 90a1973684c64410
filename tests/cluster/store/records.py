from cluster.store.databases import database_at
from cluster.store.format import TABLES
from cluster.store.logic.store import StoreRequest
from shard.messages.players import Locate
from shard.messages.storage import Mail, Record


def record(entity, owner, state=b"state", session=0):
    return Record(entity, owner, 0, session, b"leg", state)


def letter(sender, target, text="hello"):
    return Mail(sender, target, text, b"")


def await_release(location, settings):
    database_at(location, settings).await_release()


def check_store(location, settings):
    with database_at(location, settings).snapshot():
        pass


def locate(store, claim):
    [answer] = store.serve([StoreRequest(0, Locate([claim]))], 0.0)
    return answer.players[0]


def contents(store):
    return {table: list(store.rows(table)) for table in TABLES}
