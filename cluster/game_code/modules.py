"""One version's share of what Python keeps for a whole process: modules, paths and metrics.

Each version is imported under the modules' real names and paths, so `__file__` and tracebacks are
as they would be without a bundle. Only one version at a time can therefore be entered.
"""

import linecache
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source, spec_from_file_location
from types import CodeType, ModuleType

from prometheus_client import REGISTRY
from prometheus_client.registry import Collector


class _BundledLoader(SourceFileLoader):
    def __init__(self, name: str, path: str, source: bytes, on_run: Callable[[str], None]) -> None:
        super().__init__(name, path)
        self._source, self._on_run = source, on_run

    def get_code(self, fullname: str) -> CodeType:
        """Cached bytecode would go by the file on disk."""
        self._on_run(fullname)
        if (null := self._source.find(b"\0")) >= 0:  # Python's own error names no file
            place = self.path, self._source.count(b"\n", 0, null) + 1, None, None
            raise SyntaxError("it is not saved as UTF-8: there is a null byte", place)
        code = self.source_to_code(self._source, self.path)
        lines = decode_source(self._source).splitlines(keepends=True)
        linecache.cache[self.path] = len(self._source), None, lines, self.path
        return code


class GameModules(MetaPathFinder):
    def __init__(self, sources: dict[str, bytes]) -> None:
        """`sources` has the content of each module, by its absolute path."""
        self.sources: dict[str, bytes] = {}
        self.metrics: list[Collector] = []
        """Those that the game has added to the default registry as it loaded."""
        self._folders: set[str] = set()
        self._names: set[str] = set()
        self._served: set[str] = set()
        """The names of the modules that it has run. One may put any object in its own place."""
        self._imported: dict[str, ModuleType] = {}
        self._own_path: list[str] | None = None
        self._outer_path: list[str] = []
        self.add(sources)

    def add(self, sources: dict[str, bytes]) -> None:
        self.sources = sources | self.sources
        for path in sources:
            folder, name = os.path.split(path)
            self._folders.add(folder)
            self._names.add(os.path.basename(folder) if name == "__init__.py" else name[:-3])

    def enter(self) -> None:
        self._take_modules()  # any that were imported from disk
        sys.modules.update(self._imported)
        self._outer_path = sys.path[:]
        sys.path[:] = self._own_path or sys.path
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def leave(self) -> None:
        sys.meta_path.remove(self)
        self._imported = self._take_modules()
        self._own_path, sys.path[:] = sys.path[:], self._outer_path

    def register_metrics(self, earlier: Sequence[Collector] = ()) -> None:
        """It takes over those of an `earlier` version whose names are free. They may be a
        library's, which is not imported again."""
        wanted, self.metrics = [*self.metrics, *earlier], []
        for collector in wanted:
            with suppress(ValueError):
                REGISTRY.register(collector)
                self.metrics.append(collector)

    def unregister_metrics(self) -> None:
        for collector in registered_metrics().intersection(self.metrics):
            REGISTRY.unregister(collector)

    def spec_at(self, name: str, path: str) -> ModuleSpec | None:
        if path not in self.sources:
            return None
        loader = _BundledLoader(name, path, self.sources[path], self._served.add)
        return spec_from_file_location(name, path, loader=loader)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if (last := name.rpartition(".")[2]) not in self._names:
            return None
        for folder in sys.path if path is None else path:
            stem = os.path.abspath(os.path.join(folder, last))
            for file in (os.path.join(stem, "__init__.py"), f"{stem}.py"):
                if spec := self.spec_at(name, file):
                    return spec
            if (on_disk := PathFinder.find_spec(name, [folder])) and on_disk.origin:
                return None  # an earlier folder has the name, such as the standard library
        return None

    def _take_modules(self) -> dict[str, ModuleType]:
        loaded = [*sys.modules.items()]
        own = [name for name, module in loaded if name in self._served or self._is_own(module)]
        return {name: sys.modules.pop(name) for name in own if name != "__main__"}

    def _is_own(self, module: ModuleType) -> bool:
        spec = spec_of(module)
        if spec is None or spec.origin is not None:
            return spec is not None and spec.origin in self.sources
        # A package without __init__.py still has the old modules as its attributes.
        folders = tuple(os.path.join(f, "") for f in spec.submodule_search_locations or ())
        return any(os.path.join(own, "").startswith(folders) for own in self._folders)


def spec_of(module: object) -> ModuleSpec | None:
    """`sys.modules` may hold anything, and asking a lazy module for an attribute would load it."""
    if not issubclass(type(module), ModuleType):
        return None
    spec: ModuleSpec | None = object.__getattribute__(module, "__dict__").get("__spec__")
    return spec


def registered_metrics() -> set[Collector]:
    return set(REGISTRY._collector_to_names)
