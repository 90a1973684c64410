"""Seeded fault runs of the simulation, and the checker that holds each to the world's promises.

    python -m tests.storm --seeds 0:5000
    python -m tests.storm --seed 17

A new kind of fault is one function in `faults.py`, and a new thing for players to do is one in
`bots.py`.
"""
