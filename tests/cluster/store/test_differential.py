"""The same random requests must get the same answers from both stores, and leave the same rows."""

import os
from collections import Counter
from contextlib import closing
from random import Random

import pytest
from msgspec.structs import replace

from cluster.store import limits, open_store
from cluster.store.logic.store import StoreRequest
from shard.messages.map_changes import AskMap, SetGoal, SetMap
from shard.messages.players import Claim, Locate, LoginRequest
from shard.messages.storage import Acknowledged, Commit, Committed, Mail, Open, Record
from shard.region_map import Cut
from shard.settings import WorldSettings
from tests.cluster.store.records import contents

SEEDS = int(os.environ.get("WORLDSHARD_STORE_SEEDS", 3))

LONG = Random(0).randbytes(3000).hex()
NAMES = ["ann", "Bob", "ü\n\"'", "a\0b", "a\1b", "\\u0000", LONG, LONG + "x"]


class Requests:
    """Mostly what regions and gateways would send, going by the rows that a store holds."""

    def __init__(self, seed):
        self.random = Random(seed)
        self.tick = 0
        self.next_id = 1 << 40
        self.sent = []
        self.given = {}
        """The numbers of the mail in each region's last answer."""

    def batch(self, rows, regions):
        self.rows, self.regions = rows, regions
        self.ids = [entity for entity, *_ in rows["entities"]] + [0, 77]
        makers = [self.commit, self.open, self.login, self.locate, self.layout, self.repeat]
        chosen = self.random.choices(makers, [20, 1, 6, 1, 3, 2], k=self.random.randint(1, 4))
        self.idle = self.random.sample(rows["regions"], len(rows["regions"]))
        batch = [make() for make in chosen]
        self.sent += batch
        return batch

    def some(self, items, most=3):
        return self.random.sample(items, min(len(items), self.random.randint(0, most)))

    def chance(self, chance):
        return self.random.random() < chance

    def repeat(self):
        return self.random.choice(self.sent[-20:]) if self.sent else self.open()

    def open(self):
        region = self.random.randrange(self.regions.next_region + 1)
        return StoreRequest(region, Open(bytes([self.random.randrange(3)])))

    def login(self):
        random = self.random
        nonce, secret = bytes([random.randrange(24)]), bytes([random.randrange(3)])
        if self.chance(0.4):
            players = [entity for entity, *_ in self.rows["accounts"]]
            return StoreRequest(
                0, LoginRequest(nonce, secret, resume=random.choice([*players, 77, 1 << 63]))
            )
        account = random.choice(["guest:", "token:"]) + random.choice(NAMES)
        return StoreRequest(0, LoginRequest(nonce, secret, account, unchecked=self.chance(0.3)))

    def locate(self):
        claims = [
            Claim(
                entity + self.chance(0.1),
                session - self.chance(0.2),
                ticket + self.chance(0.2) - self.chance(0.2),
            )
            for entity, _, session, ticket, *_ in self.some(self.rows["accounts"])
        ]
        return StoreRequest(0, Locate(claims))

    def layout(self):
        if self.chance(0.3):
            return StoreRequest(
                0, self.random.choice([AskMap(), SetGoal(self.random.randbytes(70))])
            )
        old = self.regions
        root, *others = self.some(list(old.bounds), 2) + [old.next_region] * self.chance(0.6) or [0]
        for number, region in enumerate(others):
            root = Cut(0, 100.0 * (number + 1), root, region)
        version = old.version + self.random.choice([1, 1, 1, 0, 2])
        return StoreRequest(
            0, SetMap(replace(old, version=version, root=root, next_region=old.next_region + 1))
        )

    def commit(self):
        random = self.random
        region, epoch, nonce, last, _ = (
            self.idle.pop() if self.idle else random.choice(self.rows["regions"])
        )
        self.tick += 1
        own = [id_ for id_, owner, *_ in self.rows["entities"] if owner == region]
        own += self.some(self.ids, 1) * self.chance(0.1)
        self.next_id += 2
        new = self.some([self.next_id, self.next_id + 1], 1)
        records = [self.record(id_, region) for id_ in dict.fromkeys(self.some(own) + new)]
        walkers = self.some(own) * random.choice([1, 2])
        mail = self.given.get(region, [])
        links = [number for number, to, *_ in self.rows["group_links"] if to == region]
        staying = [
            id_ for id_ in own + new if all(r.id != id_ or r.owner == region for r in records)
        ]
        commit = Commit(
            max(epoch - self.chance(0.02), 0),
            self.tick,
            adopted=self.some(own),
            records=records,
            destroyed=self.some(own if self.chance(0.1) else staying, 2) * self.chance(0.3),
            walkers=walkers,
            legs=[random.randbytes(4) for _ in walkers],
            consumed=self.some(mail, 6),
            sent=[self.letter() for _ in range(random.choice([0, 1, 3, 8]))],
            services={f"Bank:{name}": b"new" for name in self.some(NAMES, 6)},
            want_ids=self.chance(0.05),
            populated=self.chance(0.02),
            groups={r.id: tuple(self.some(NAMES[2:6])) for r in self.some(records)},
            followed=self.some(links, 8),
            map_version=self.regions.version - self.chance(0.1),
            settled=self.chance(0.9),
            acknowledged=nonce and Acknowledged(nonce, last + self.chance(0.01)),
            saw_loss=self.chance(0.003),
        )
        return StoreRequest(region, commit)

    def record(self, entity, region):
        random = self.random
        sessions = {row[0]: row[2] for row in self.rows["accounts"]}
        owner = region if self.chance(0.6) else random.choice(list(self.regions.covers))
        if entity in sessions and self.chance(0.3):
            owner = None
        state = b"" if owner is None and self.chance(0.2) else random.randbytes(80)
        session = sessions.get(entity, 0) - self.chance(0.2)
        owner = 99 if self.chance(0.005) else owner
        return Record(entity, owner, random.randrange(5), session, random.randbytes(4), state)

    def letter(self):
        random = self.random
        name = random.choice(["", ":", ":", "=guest:", "=token:", "Bank:"]) + random.choice(NAMES)
        target, name = (0, name) if self.chance(0.5) else (random.choice(self.ids[:6]), "")
        return Mail(
            random.choice(self.ids),
            target,
            random.choice(NAMES[:6]),
            random.randbytes(random.randrange(90)),
            purpose=random.randrange(5),
            continuation=random.randbytes(2),
            name=name,
            returned=(returned := self.chance(0.05)),
            reason=random.choice([None, "", *NAMES[:6]]) if returned else None,
        )


class Renumbering:
    """PostgreSQL skips the numbers that a refused request drew, so only their order must agree."""

    def __init__(self):
        self.mail, self.links = {}, {}

    def learn(self, expected, rows):
        pairs = zip(expected["group_links"], rows["group_links"], strict=True)
        self.links.update({a[0]: b[0] for a, b in pairs})

    def request(self, request):
        region, message = request
        if isinstance(message, Commit):
            consumed = [self.mail[number] for number in message.consumed]
            followed = [self.links[number] for number in message.followed]
            message = replace(message, consumed=consumed, followed=followed)
        return StoreRequest(region, message)


def unnumbered(answer):
    if not isinstance(answer, Committed):
        return answer
    mail, links = ([replace(x, number=0) for x in items] for items in (answer.mail, answer.links))
    return replace(answer, mail=mail, links=links)


def unnumbered_rows(rows):
    return rows | {table: [row[1:] for row in rows[table]] for table in ("mail", "group_links")}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_both_stores_answer_random_requests_alike(postgres_url, monkeypatch, seed):
    small = {"INBOX": 6, "OFFLINE_INBOX": 3, "MAIL_PER_COMMIT": 9, "BYTES_PER_COMMIT": 350}
    for name, value in (small | {"ARRIVALS_PER_COMMIT": 4, "REMEMBERED_CONNECTIONS": 3}).items():
        monkeypatch.setattr(limits, name, value)
    requests, numbers, seen = Requests(seed), Renumbering(), Counter()
    with (
        closing(open_store(None, WorldSettings(), 3, 0.0)) as sqlite,
        closing(open_store(postgres_url, WorldSettings(), 3, 0.0)) as postgres,
    ):
        for _ in range(120):
            expected, rows = contents(sqlite), contents(postgres)
            assert unnumbered_rows(rows) == unnumbered_rows(expected)
            numbers.learn(expected, rows)
            batch, now = requests.batch(expected, sqlite.regions), requests.tick / 20

            answers = sqlite.serve(batch, now)
            others = postgres.serve([numbers.request(request) for request in batch], now)

            assert list(map(unnumbered, others)) == list(map(unnumbered, answers))
            assert postgres.regions == sqlite.regions
            assert postgres.dropped.messages == sqlite.dropped.messages
            assert postgres.dropped.events == sqlite.dropped.events
            for (region, _), answer, other in zip(batch, answers, others, strict=True):
                if isinstance(answer, Committed):
                    requests.given[region] = given = [mail.number for mail in answer.mail]
                    numbers.mail.update(zip(given, (m.number for m in other.mail), strict=True))
            seen.update(type(answer).__name__ for answer in answers)
        assert seen["Committed"] > 50
        assert sqlite.regions.version > 1
