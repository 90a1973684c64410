"""The games that the benchmarks play. They use only what any game can."""
