"""The coordinator's decisions, as state machines with no I/O. Start with `machine`.

`member_table` and `membership` are the two ends of the heartbeats, which find failed processes.
`balancer` decides when to change the region map, and `map_planner` decides how.
"""
