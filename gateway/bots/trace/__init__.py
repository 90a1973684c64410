"""Recorded movement: `tracks` holds it, and `reader` loads it from a CSV file."""
