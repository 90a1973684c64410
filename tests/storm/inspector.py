"""An inspector in a storm. It follows one player after another, and looks at the whole map."""

from random import Random

from tests.cluster.simulation.inspectors import (
    DETAILS,
    FIND,
    FOLLOW,
    LOOK,
    PLAN,
    Details,
    Inspector,
    ids,
)


class StormInspector:
    def __init__(self, storm, seed):
        self._storm, self._random = storm, Random(f"inspector {seed}")
        self._link = self._followed = None

    def act(self, *, may_switch):
        world, link = self._storm.world, self._link
        is_lost = (
            link is None or link.is_closed or world.gateways.get(link.gateway) is not link.machine
        )
        if is_lost and world.gateways:
            link = self._link = Inspector(world, self._random.choice(list(world.gateways)))
            link.say(LOOK, ["main", None, 0, 0, 0, 1000, 1000])
            self._followed = None
        elif is_lost:
            return
        bots = [bot for bot in self._storm.bots.active if bot.session.frames]
        if bots and (self._followed not in bots or (may_switch and self._random.random() < 0.1)):
            self._followed = self._random.choice(bots)
            link.say(FOLLOW, self._followed.session.entity)
            link.say(FIND, self._followed.name)

    def unsettled(self):
        if self._followed and not (self._link.all(PLAN) and self._newest()):
            return "the inspector lacks a plan, or exact details"
        return None

    def check(self):
        """At rest, the details must agree with what the players' clients had on that tick."""
        if not (self._followed and (details := self._newest())):
            return
        views = {
            bot.session.entity: frame.latest.keys() - {bot.session.entity}
            for bot in self._storm.bots.active
            for frame in bot.session.frames
            if frame.tick == details.tick
        }
        watchers = {entity for entity, view in views.items() if details.entity in view}
        self._storm.counts["details checked"] += 1
        told = ids(details.sees), ids(details.seen_by) & views.keys()
        if told != (views.get(details.entity), watchers):
            self._storm.trace.errors.append(f"{details} does not fit the clients' views {views}")

    def _newest(self):
        details = next(map(Details._make, reversed(self._link.all(DETAILS))), None)
        is_fresh = details and details.exact and details.tick > self._storm.newest_tick - 10
        return details if is_fresh and details.entity == self._followed.session.entity else None
