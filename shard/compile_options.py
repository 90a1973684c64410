"""What both the kernels' cache and a launcher need to know. Importing it loads no Numba."""

SCRATCH_VARIABLE = "WORLDSHARD_KERNEL_SCRATCH"
"""The environment variable that names a folder for kernels, if no usual one can be written to."""
