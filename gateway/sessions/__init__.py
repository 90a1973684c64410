"""A gateway's logic, without I/O. `machine` takes each client's messages, `region_sender` passes
its inputs on to its region, and `relay` brings the frames back.
"""

from gateway.sessions.admission import Policy
from gateway.sessions.machine import Sessions
from gateway.sessions.session import ClientLink
from gateway.sessions.stats import Stats

__all__ = ["ClientLink", "Policy", "Sessions", "Stats"]
