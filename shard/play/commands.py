"""Applies a player's numbered inputs, each once and in order."""

from functools import partial
from operator import methodcaller
from typing import NoReturn

from shard.entities.population import Population
from shard.entities.resident import Resident, Seat
from shard.game.pending import Caller
from shard.game.values import unpack
from shard.messages.play import (
    INPUTS_PER_TICK,
    MAX_UNANSWERED,
    CallInput,
    CameraInput,
    InputBatch,
    MoveInput,
)
from shard.play.answers import Answers
from shard.play.crash_marker import SET_ASIDE, Cause
from shard.play.handler_runner import HandlerRunner


def apply_run(
    runner: HandlerRunner,
    population: Population,
    answers: Answers,
    resident: Resident,
    run: InputBatch,
) -> bool:
    """Apply what is new in `run`. Return False if some of it has to wait for a later tick."""
    seat = resident.seat
    assert seat is not None
    if seat.results:
        seat.results = [result for result in seat.results if result[0] > run.acknowledged]
    for count, entry in enumerate(i for i in run.inputs if i.number > seat.applied):
        if resident.id not in population.residents or seat.kicked is not None:
            break
        full = count == INPUTS_PER_TICK or len(seat.results) + len(seat.waiting) >= MAX_UNANSWERED
        if full or resident.id in population.landing:
            return False
        seat.applied = entry.number
        number = (seat.session & 0x7FFFFFFF) << 32 | entry.number & 0xFFFFFFFF
        if not runner.crash_marker.enter(Cause.INPUT, resident.id, number):
            if isinstance(entry, CallInput):
                answers.expect(resident, caller := Caller(seat.session, entry.number))
                answers.fail(resident, caller, "failed", SET_ASIDE)
        elif isinstance(entry, MoveInput):
            runner.run_hook(resident, methodcaller("on_move", entry.x, entry.y))
        elif isinstance(entry, CameraInput):
            runner.cameras.ask(resident, seat, entry)
        else:
            _call(answers, resident, seat, entry)
        runner.crash_marker.leave()
    return True


def _call(answers: Answers, resident: Resident, seat: Seat, call: CallInput) -> None:
    caller = Caller(seat.session, call.number)
    answers.expect(resident, caller)
    handler = resident.kind.commands.get(call.command)
    if handler is None:
        reason = f"there is no command {call.command!r:.80}"
        return answers.fail(resident, caller, "unknown_command", reason)
    try:
        arguments = handler.check(unpack(call.arguments))
    except ValueError as error:
        return answers.fail(resident, caller, "bad_arguments", str(error))
    except Exception as error:  # from a validator of the game's, so it counts as the handler's
        return answers.serve(resident, partial(_raise, error), caller)
    return answers.serve(resident, partial(handler.call, arguments), caller)


def _raise(error: Exception, entity: object) -> NoReturn:
    raise error
