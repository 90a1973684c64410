"""The decorators that turn a function into a cached Numba kernel.

A kernel that Python calls becomes machine code, with all that it calls linked in, and is cached.
Where a kernel calls another, the callee is only translated, and needs no entry for Python.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, TypeVar, cast

import numba
from numba.core.registry import CPUDispatcher

from shard.compiled.cache import KernelCache
from shard.compiled.pipeline import Pipeline

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile `function` on its first call. It releases the GIL while it runs."""
    return _compile(function, nogil=True)


def in_place(function: F) -> F:
    """A kernel that allocates nothing, and so is spared counting references to its arrays."""
    return _compile(function, nogil=True, _nrt=False)


def brief(function: F) -> F:
    """Like `in_place`, for one that is over so soon that it keeps the GIL."""
    return _compile(function, _nrt=False)


class Direct(Generic[F]):
    """`call` runs a kernel whose arguments always have the types that they had the first time.

    Numba otherwise works those types out on each call, which can take longer than the kernel.
    """

    def __init__(self, compiled: F) -> None:
        def first_call(*arguments: Any) -> Any:
            self.call = cast(Any, compiled).compile(tuple(map(numba.typeof, arguments)))
            return self.call(*arguments)

        self.call = cast(F, first_call) if isinstance(compiled, _Kernel) else compiled


def inlined(function: F) -> F:
    """Compile `function` into each kernel that calls it: for small steps of inner loops."""
    return _compile(function, forceinline=True)


def subroutine(function: F) -> F:
    """A function that only kernels call, and that allocates nothing. Python cannot call it.

    It takes every integer as an int64, so that one version serves integers of any width.
    """
    return _compile_subroutine(function)


def inlined_subroutine(function: F) -> F:
    """A subroutine that is compiled into each of its callers."""
    return _compile_subroutine(function, forceinline=True)


def _compile_subroutine(function: F, **options: bool) -> F:
    return _dispatcher(_Subroutine, function, _nrt=False, no_cpython_wrapper=True, **options)


def _compile(function: F, **options: bool) -> F:
    return _dispatcher(_Kernel, function, **options)


def _dispatcher(kind: type, function: F, **options: object) -> F:
    if numba.config.DISABLE_JIT:
        return function
    options |= {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(F, kind(function, targetoptions=options, pipeline_class=Pipeline))


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        super().__init__(function, **options)
        self._cache = KernelCache(function, self.targetoptions)

    def compile(self, signature: object) -> Any:
        with self._cache.turn_to_compile(signature):
            return super().compile(signature)

    @property
    def _numba_type_(self) -> object:
        """What another kernel gets when it names this one."""
        return self._callee._numba_type_

    @cached_property
    def _callee(self) -> Any:
        options = self.targetoptions | {"no_cpython_wrapper": True, "nogil": False}
        return _dispatcher(_Callee, self.py_func, **options)


class _Callee(CPUDispatcher):  # type: ignore[misc]
    """Numba would compile a version for each constant passed, even a counter's first value."""

    def get_call_template(self, args: tuple[object, ...], kws: dict[str, object]) -> object:
        return super().get_call_template(tuple(map(self._plain, args)), kws)

    def _plain(self, kind: object) -> object:
        return numba.types.unliteral(kind)


class _Subroutine(_Callee):
    def _plain(self, kind: object) -> object:
        return numba.types.int64 if isinstance(kind, numba.types.Integer) else super()._plain(kind)

    def __call__(self, *args: object) -> None:
        raise TypeError(f"only a kernel can call {self.py_func.__name__}")
