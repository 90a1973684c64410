"""Seeded fault runs of the simulation, and a checker of the world's promises.

    python -m tests.storm --seeds 0:5000
    python -m tests.storm --seed 17

`storm.py` runs a world, `recorder.py` writes what happens into a `Trace`, and `checker.py` reads
that. A new kind of fault is one function in `faults.py`, and a new thing for players to do is one
in `bots.py`.
"""
