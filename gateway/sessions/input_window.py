"""One client's inputs, from their arrival until a frame shows them as applied."""

from gateway.protocol import Code, ProtocolError
from gateway.protocol.limits import INPUT_WINDOW
from shard.messages.players import CallInput, Input, MoveInput

BATCH_BYTES = 32 * 1024
"""A batch stops after this many bytes of arguments, because it is resent until it is applied."""


class InputWindow:
    """Keeps the inputs that the region has not applied, so that they can be sent again."""

    __slots__ = ("_applied", "_calls", "_expected", "_last_move", "acknowledged", "unapplied")

    def __init__(self) -> None:
        self.unapplied: list[Input] = []
        self.acknowledged = 0
        self._applied = 0
        self._calls: list[int] = []
        """The numbers of calls that have been applied, and perhaps not acknowledged."""
        self._expected: int | None = 1
        self._last_move: MoveInput | None = None

    def start_anywhere(self) -> None:
        """A resumed client starts with the oldest input that it has not seen applied."""
        self._expected = None

    def add(self, new: Input) -> None:
        if new.number == 0 or self._expected not in (None, new.number):
            raise ProtocolError(f"input {new.number} came where {self._expected or 1} was due")
        # One more than the window, for the move that `mark_applied` may have put back.
        if len(self.unapplied) > INPUT_WINDOW:
            raise ProtocolError(
                f"more than {INPUT_WINDOW} inputs are waiting; send more as frames show them "
                f"applied",
                Code.TOO_FAST,
            )
        self._expected = new.number + 1
        if new.number > self._applied:
            self.unapplied.append(new)

    def mark_applied(self, applied: int) -> bool:
        """Forget what has been applied. Return whether there is more to send to the region.

        Moves are not stored, so `applied` falls back when a region restarts. Only the last one
        matters, and it is put back so that the player still gets where it was going.
        """
        self._applied = applied
        lost_calls = bool(self._calls) and self._calls[-1] > max(applied, self.acknowledged)
        if self._last_move is not None and self._last_move.number > applied:
            self.unapplied.insert(0, self._last_move)
            self._last_move = None
            return True
        done = sum(waiting.number <= applied for waiting in self.unapplied)
        if not done:
            return lost_calls
        self._calls += [
            each.number for each in self.unapplied[:done] if isinstance(each, CallInput)
        ]
        held_back = len(self.next_batch()) < len(self.unapplied)
        last = self.unapplied[done - 1]
        self._last_move = last if isinstance(last, MoveInput) else None
        del self.unapplied[:done]
        return held_back

    def check_invariants(self) -> None:
        numbers = [self._applied, *(each.number for each in self.unapplied)]
        assert numbers == sorted(set(numbers)), f"applied and unapplied inputs are {numbers}"

    def awaited(self) -> list[int]:
        """Return the calls that were applied and whose results the client has not acknowledged."""
        if self._calls:
            self._calls = [number for number in self._calls if number > self.acknowledged]
        return self._calls.copy()

    def next_batch(self) -> list[Input]:
        size = 0
        for count, waiting in enumerate(self.unapplied):
            if size >= BATCH_BYTES:
                return self.unapplied[:count]
            if isinstance(waiting, CallInput):
                size += len(waiting.arguments)
        return self.unapplied.copy()
