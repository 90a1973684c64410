"""`worldshard compile`: fills the cache of kernels, so that no start has to."""

import time
from contextlib import closing

from cluster.cli.terminal import Activity, say
from cluster.errors import UserError
from cluster.kernels.pool import CompilerPool


def compile_kernels(jobs: int | None) -> None:
    began = time.monotonic()
    with closing(Activity()) as activity, closing(CompilerPool(jobs)) as pool:
        while True:
            progress = pool.wait(0.1)
            if progress.failure:
                raise UserError(progress.failure)
            if progress.is_compiling and not progress.is_kept:
                raise UserError(
                    "the kernels cannot be kept; set NUMBA_CACHE_DIR to a writable folder"
                )
            if progress.has_ended:
                break
            activity.show(progress.step, fraction=progress.fraction)
    if progress.is_compiling:
        say(f"Compiled the kernels in {time.monotonic() - began:.1f} s.")
    else:
        say("The kernels are already compiled.")
