"""Helpers for the operating system: ports, processes, memory and files."""
