"""The entities that a region holds: its own, and the ghosts of its neighbours'.

`owned` is one entity as it is stored, `table` has the columns that kernels work on, and
`population` is the one way in which an entity enters or leaves a region.
"""
