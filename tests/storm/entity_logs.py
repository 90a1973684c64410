"""The logs of all entities, living and destroyed, as the store had them in the end."""

from collections import defaultdict
from typing import NamedTuple


class Line(NamedTuple):
    entity: int
    place: int
    what: str
    number: int
    time: float
    text: str


class EntityLogs:
    def __init__(self, stored):
        self.destroyed_logs = [
            tuple(pair) for entity in stored for pair in entity.props.get("destroyed_logs", ())
        ]
        self.of = {}
        self.ids = {e.props["name"]: e.id for e in stored if "name" in e.props}
        """The ids of the players and the services, by name."""
        self._found = defaultdict(list)
        for entity, log in [(e.id, e.props["log"]) for e in stored] + self.destroyed_logs:
            lines = self.of[entity] = []
            for place, text in enumerate(log.splitlines()):
                what, number, time = text.split()
                lines.append(Line(entity, place, what, int(number), float(time), text))
                self._found[what, int(number)].append(lines[-1])

    def find(self, what, number):
        return self._found.get((what, number), [])
