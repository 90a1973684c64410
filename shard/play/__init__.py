"""Step 1 of the tick: arrivals, client input, mail and timers, each run as a transaction."""
