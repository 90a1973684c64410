"""Fills the cache of kernels, on all cores."""
