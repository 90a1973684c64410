"""Numba's compiler, without the work whose result no kernel uses.

Numba makes machine code of every function, down to each `min` and `int`, and then again in each
caller, into which it links the function's IR. Here only a function that Python can call becomes
machine code. Every function is still optimised as Numba would.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class Pipeline(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: object) -> object:
        codegen = self.state.targetctx.codegen()
        if codegen._library_class is _LazyLibrary:  # a caller is being compiled
            return super().compile_extra(function)
        with _lazy_libraries(codegen), _no_garbage_collection():
            result = super().compile_extra(function)
            for environment in result._find_referenced_environments():
                codegen.set_env(environment.env_name, environment)
        return result


class _LazyLibrary(JITCodeLibrary):  # type: ignore[misc]
    """One function's IR, which becomes machine code only when its address is asked for."""

    _has_machine_code = False

    def get_pointer_to_function(self, name: str) -> Any:
        self._ensure_finalized()
        if not self._has_machine_code:
            try:
                self._final_module.get_function(name)
            except NameError:  # the entry for Python, of a function that has none
                return 0
            self._has_machine_code = True
            super()._finalize_final_module()
        return super().get_pointer_to_function(name)

    def _optimize_functions(self, module: Any) -> None:
        """Numba's own sets up the passes even for a function that is only declared."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def _finalize_final_module(self) -> None:
        self._finalized = True


@contextmanager
def _lazy_libraries(codegen: Any) -> Iterator[None]:
    """Numba's lock is held, so this reaches only the kernel in hand and what it calls."""
    set_env = codegen.set_env

    def set_env_if_loaded(name: str, environment: object) -> None:
        if codegen._engine.get_global_value_address(name):
            set_env(name, environment)

    codegen._library_class, codegen.set_env = _LazyLibrary, set_env_if_loaded
    try:
        yield
    finally:
        del codegen._library_class, codegen.set_env


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """The compiler makes millions of objects, and the collector would go over them many times."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
