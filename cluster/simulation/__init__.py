"""A whole world in one process, on virtual time and from a seed.

It runs the production shard, store, session and client code. Only the network is made up.
"""

from cluster.simulation.client import SimulatedClient
from cluster.simulation.network import LinkConditions
from cluster.simulation.world import EntityState, Simulation

__all__ = ["EntityState", "LinkConditions", "SimulatedClient", "Simulation"]
