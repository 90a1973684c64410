"""Arrays and hash tables that kernels can use."""
