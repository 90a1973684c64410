"""The indexes, which name the pairs that may have come into range or gone out of it."""
