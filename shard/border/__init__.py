"""The border protocol: ghosts, far watchers and handoffs. `exchange` runs it for one tick."""
