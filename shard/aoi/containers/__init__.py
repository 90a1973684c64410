"""Arrays, hash tables and processor instructions for the kernels, with no rules of visibility."""
