"""A process pool that is slow to start processes, and cannot always end them at once."""

from functools import partial

from cluster.simulation.pool import SimulatedPool
from shard.machine import COORDINATOR


class FaultyPool(SimulatedPool):
    """It only carries out orders and reports deaths. The coordinator decides whom to replace."""

    def __init__(self, storm, desired):
        self._storm = storm
        self._starting = {}
        """The term of each process that has been ordered and has not started yet, by address."""
        super().__init__(storm.world, desired, hang_timeout=storm.hang_timeout)
        self._process = storm.network.processes[COORDINATOR]

    def report_death(self, process):
        """Say what Ray says when it has lost a process, which may in fact be alive."""
        self.members.lost(process.address, process.term, "its process died", self._storm.now)
        self._network.wake(COORDINATOR)

    def adopt(self, process):
        if self._storm.can_reach(process):
            super().adopt(process)
        else:
            self.end(process)

    def start_member(self, address, term):
        storm, self._starting[address] = self._storm, term
        if cause := self.members.slots[address].cause:
            reason = "silence" if "silent" in cause else "a reported death"
            storm.count(f"{address.role} replaced after {reason}", f"{address}: {cause}")
        seconds = storm.random.choice([0.002, 0.02, 0.2]) * storm.random.random()
        storm.after(seconds, partial(self._finish_start, address, term))

    def end_member(self, address, term):
        if address in self._starting and self._starting[address] <= term:
            del self._starting[address]
        super().end_member(address, term)

    def end(self, process):
        storm = self._storm
        if not storm.can_reach(process):
            storm.after(
                storm.isolated[process].until - storm.now + 0.5, partial(self._retry, process)
            )
        elif process in self._network.zombies:
            storm.count("zombie ended by the coordinator", str(process.address))
            self._network.end(process)
        else:
            hung = process.paused_until > storm.now
            storm.count(f"{'hung' if hung else 'working'} process ended", str(process.address))
            storm.recorder.excuse(process.address, 0.0)
            super().end(process)

    def _retry(self, process):
        if process.alive:
            self.end(process)
            self._storm.pool.report_death(process)  # a later coordinator may have adopted it

    def _finish_start(self, address, term):
        storm = self._storm
        if not self._process.alive or self._starting.get(address) != term:
            return
        del self._starting[address]
        if isolation := storm.isolated.get(self._network.processes.get(address)):
            storm.count(f"zombie that was {isolation.how}", str(address))
            self._network.zombies.append(self._network.processes.pop(address))
        storm.note(f"{address} starts")
        super().start_member(address, term)
