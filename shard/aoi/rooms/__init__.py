"""Rooms and doors, which limit what a view sees into."""
