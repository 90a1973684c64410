"""The coordinator's pool of host actors, and the choice of a node for each."""
