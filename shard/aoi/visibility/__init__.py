"""The rules that decide whether one entity sees another, and the sets that keep the verdicts."""
