"""Keeps compiled kernels in files, in the folders where Numba would keep them.

It differs from Numba's cache in three ways. A kernel goes stale when a kernel or a constant that it
takes from another file changes. Each signature has a file of its own, which appears whole, and
there is no index, so any number of processes may write at once. A read-only folder is still read.
"""

import hashlib
import inspect
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any, ClassVar

import numba
from llvmlite import binding as llvm
from numba.core import caching
from numba.core import environment as environments
from numba.core.compiler import CompileResult
from numba.core.environment import Environment
from numba.core.runtime import _nrt_python

from shard.compile_options import SCRATCH_VARIABLE

_COMPILER = [Path(__file__).with_name(name) for name in ("__init__.py", "pipeline.py")]


class KernelCache(caching.NullCache):  # type: ignore[misc]
    take_turn: ClassVar[Callable[[str], AbstractContextManager[object]]] = nullcontext
    """Entered while the named kernel is loaded or compiled. Processes that compile side by side
    set it, so that one of them compiles a kernel and the others then load it."""

    def __init__(self, function: Callable[..., Any], options: dict[str, object]) -> None:
        self._function, self._options = function, repr(sorted(options.items()))
        source = inspect.getfile(function)
        has_source = os.path.exists(source)
        self._folders = _folders(function, source) if has_source else []
        if has_source and (scratch := os.environ.get(SCRATCH_VARIABLE)):
            self._folders.append(scratch)
        self._source = _file_digest(source) if has_source else ""

    def turn_to_compile(self, signature: Any) -> AbstractContextManager[object]:
        return KernelCache.take_turn(self._name(signature))

    def load_overload(self, signature: Any, context: Any) -> object:
        name, version = self._file_name(signature, context), self._version()
        for folder in self._folders:
            if (payload := _read(folder, name, version)) is not None:
                return _load_machine_code(context, payload)
            if _is_writable(folder):
                break
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        folder = next(filter(_is_writable, self._folders), None)
        if folder is not None and not result.library.has_dynamic_globals:
            name = self._file_name(signature, result.target_context)
            payload = result._replace(type_annotation="")._reduce()
            with suppress(OSError):  # on a full disk, the next process compiles it again
                _files(folder)._save_data(name, (self._version(), payload))

    def _name(self, signature: Any, *more: object) -> str:
        arguments, _ = numba.core.sigutils.normalize_signature(signature)
        module, name = self._function.__module__, self._function.__name__
        described = module, self._function.__qualname__, [*map(_describe_type, arguments)], more
        digest = hashlib.sha256(repr(described).encode()).hexdigest()
        return f"{module.rpartition('.')[2]}.{name}-{digest[:20]}"

    def _file_name(self, signature: Any, context: Any) -> str:
        """Machines with other CPUs or Pythons may share a folder, so each has its own files."""
        platform = context.codegen().magic_tuple(), sys.implementation.cache_tag
        return f"{self._name(signature, platform)}.nbc"

    def _version(self) -> tuple[object, ...]:
        compiler = numba.__version__, *(_file_digest(str(path)) for path in _COMPILER)
        return compiler, self._options, self._source, fingerprint(self._function)


def is_kept() -> bool:
    """Whether a kernel that is compiled now would outlast this run."""
    return any(map(_is_writable, _folders(is_kept, __file__)))


def _folders(function: Callable[..., Any], source: str) -> list[str]:
    """Where to look for a kernel, in order. The first writable folder ends the search."""
    kinds = [caching.InTreeCacheLocator, caching.UserWideCacheLocator]
    if numba.config.CACHE_DIR:
        kinds.insert(0, caching.UserProvidedCacheLocator)
    return [os.path.abspath(kind(function, source).get_cache_path()) for kind in kinds]


@cache
def _is_writable(folder: str) -> bool:
    try:
        os.makedirs(folder, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


@cache
def _file_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def _describe_type(kind: Any) -> object:
    """A named tuple's own description leaves out its fields' names, which its kernels rely on."""
    if not isinstance(kind, numba.types.BaseTuple):
        return str(kind)
    named = getattr(kind, "instance_class", tuple)
    return repr(named), getattr(kind, "fields", ()), [*map(_describe_type, kind)]


def _files(folder: str) -> Any:
    return caching.IndexDataCacheFile(folder, "", None)


def _read(folder: str, name: str, version: object) -> Any:
    # Numba's lock is held, so no other cache is read meanwhile.
    usual, environments._rebuild_env = environments._rebuild_env, _environment
    try:
        stored_version, payload = _files(folder)._load_data(name)
    except Exception:  # it is missing, cut short, or names a class that has since moved
        return None
    finally:
        environments._rebuild_env = usual
    return payload if stored_version == version else None


def _load_machine_code(context: Any, payload: tuple[Any, ...]) -> object:
    """Numba's own loader also parses the kernel's IR, which takes more memory than the code."""
    (name, kind, (code, _)), function, *rest = payload
    _add_runtime_symbols()
    context.codegen()._engine._defined_symbols.add(function.llvm_cpython_wrapper_name)
    return CompileResult._rebuild(context, (name, kind, (code, _no_ir())), function, *rest)


@cache
def _add_runtime_symbols() -> None:
    """Cached code has Numba's runtime linked in, and lacks only the runtime's C functions.

    Numba would compile that runtime in each process, and so bring most of LLVM into memory.
    """
    for name, address in _nrt_python.c_helpers.items():
        llvm.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


@cache
def _no_ir() -> bytes:
    return bytes(llvm.parse_assembly("").as_bitcode())


def _environment(module: str, constants: list[object], name: str) -> object:
    """The constants of one compiled function. Machine code has no use for its module's globals.

    Numba would import that module, and for its own functions that brings in much of SciPy.
    """
    if (environment := Environment._memo.get(name)) is None:
        environment = Environment._memo[name] = Environment({"__name__": module})
        environment.consts[:], environment.env_name = constants, name
    return environment


def fingerprint(function: Callable[..., Any]) -> str:
    """A digest of the code of a kernel, of the kernels that it calls and of their constants."""
    digest = hashlib.sha256()
    pending, seen = [function], {function}
    while pending:
        current = pending.pop()
        for name in _describe(current.__code__, digest.update):
            value = current.__globals__.get(name)
            callee = getattr(value, "py_func", None) or getattr(value, "__wrapped__", None)
            if inspect.isfunction(callee) and callee not in seen:
                seen.add(callee)
                pending.append(callee)
            elif not callable(value) and not inspect.ismodule(value):
                digest.update(repr(value).encode())
    return digest.hexdigest()


def _describe(code: CodeType, write: Callable[[bytes], None]) -> list[str]:
    """Write out what `code` does, and return the names that it looks up."""
    names = list(code.co_names)
    write(code.co_code + repr(names).encode())
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names += _describe(constant, write)
        else:
            write(repr(constant).encode())
    return names
