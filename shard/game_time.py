"""Game time, which the parts of a region share and the region moves on once a tick."""


class GameTime:
    """The current tick, with the time in seconds of that tick and of the ticks on either side."""

    __slots__ = ("_tick_rate", "after", "before", "now", "tick")

    def __init__(self, tick_rate: float, tick: int) -> None:
        self._tick_rate = tick_rate
        self.set_tick(tick)

    def set_tick(self, tick: int) -> None:
        self.tick = tick
        self.before, self.now, self.after = self.of(tick - 1), self.of(tick), self.of(tick + 1)

    def of(self, tick: int) -> float:
        return tick / self._tick_rate
