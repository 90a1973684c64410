"""A game's code as a bundle that is named by its hash, and the loading of one into a process."""
