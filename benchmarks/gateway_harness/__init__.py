"""The parts of the gateway's benchmark, which its tests use too."""
