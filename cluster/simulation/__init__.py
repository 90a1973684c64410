"""A whole world in one process, on virtual time and from a seed.

The shards, store, sessions, coordinator and clients are the production code. Only the clocks and
links (`network`), the clients' sockets (`client`) and the process pool (`pool`) are simulated.
"""

from cluster.simulation.client import SimulatedClient
from cluster.simulation.network import LinkConditions
from cluster.simulation.world import Simulation

__all__ = ["LinkConditions", "SimulatedClient", "Simulation"]
