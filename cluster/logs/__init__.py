"""The world's log: one file on each machine, which all of its processes there append to."""
