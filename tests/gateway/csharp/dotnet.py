"""Builds the C# client, and programs that use it. A test that calls this is `long`.

The client is built from its csproj. A program goes straight to the compiler, which is several times
faster. Both are kept under the hash of their sources, so that nothing is built twice.
"""

import functools
import hashlib
import json
import os
import shutil
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path

from filelock import FileLock

from tests.needs import lack

ROOT = Path(__file__).parents[3]
PACKAGE = ROOT / "gateway/csharp"
BUILDS = ROOT / ".pytest_cache/csharp"
STANDARD = "packs/NETStandard.Library.Ref/2.1.*/ref/netstandard2.1"


class CompileError(Exception):
    """Its text is the compiler's output, with codes such as CS1061."""


@functools.cache
def sdk() -> Path:
    """The folder of a .NET SDK that can build for .NET Standard 2.1 without a download."""
    on_path = shutil.which("dotnet")
    folders = [os.environ.get("DOTNET_ROOT"), ROOT / ".dotnet/lib/dotnet"]
    for folder in map(Path, filter(None, [*folders, on_path and Path(on_path).resolve().parent])):
        if any(folder.glob(STANDARD)) and any(folder.glob("sdk/8.*")):
            return folder
    return lack("the .NET 8 SDK on PATH, in DOTNET_ROOT or in .dotnet, where .ci/run puts it")


def environment() -> dict[str, str]:
    """One in which dotnet calls nobody, and needs no ICU."""
    return os.environ | {
        "DOTNET_ROOT": str(sdk()),
        "DOTNET_CLI_HOME": str(BUILDS / "home"),
        "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
        "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
        "DOTNET_GENERATE_ASPNET_CERTIFICATE": "0",
        "DOTNET_NOLOGO": "1",
        "DOTNET_EnableDiagnostics": "0",
        "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
    }


def library() -> Path:
    """Worldshard.dll."""

    def make(folder: Path) -> None:
        (folder / "global.json").write_text(
            json.dumps({"sdk": {"version": "8.0.100", "rollForward": "latestFeature"}})
        )
        (folder / "nuget.config").write_text(
            "<configuration><packageSources><clear/></packageSources></configuration>"
        )
        _compile(
            folder,
            *("build", project, "--configuration", "Release", "--disable-build-servers"),
            *("--output", folder, f"-p:BaseIntermediateOutputPath={folder}/obj/"),
            f"-p:RestoreConfigFile={folder}/nuget.config",
        )

    project = PACKAGE / "Worldshard.csproj"
    return _cached([project, *sorted(PACKAGE.glob("Runtime/*.cs"))], "", make) / "Worldshard.dll"


def build(
    sources: Iterable[Path],
    *,
    name: str = "Program",
    program: bool = True,
    with_client: bool = True,
) -> Path:
    """Compile C# 9 against the client, with warnings as errors, or raise `CompileError`.

    A program is for .NET 8. Anything else is a library for .NET Standard 2.1, as in Unity.
    Without `with_client`, the client must be among the sources.
    """

    def make(folder: Path) -> None:
        pack = "packs/Microsoft.NETCore.App.Ref/8.*/ref/net8.0" if program else STANDARD
        references = [
            *(shutil.copy(c, folder) for c in clients),
            *max(sdk().glob(pack)).glob("*.dll"),
        ]
        _compile(
            folder,
            max(sdk().glob("sdk/8.*/Roslyn/bincore/csc.dll")),
            *("-nologo", "-langversion:9", "-nullable:enable", "-warnaserror", "-optimize"),
            *(f"-target:{'exe' if program else 'library'}", f"-out:{name}.dll"),
            *(f"-reference:{path}" for path in references),
            *files,
        )
        options = {
            "framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"},
            "configProperties": {"System.GC.Concurrent": False},
        }
        (folder / f"{name}.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": options}))

    files, clients = [path.resolve() for path in sources], [library()] if with_client else []
    return _cached(files, f"{clients} {name} {program}", make) / f"{name}.dll"


def command(program: Path, *arguments: object) -> list[str]:
    """What starts a program that `build` has returned. Give it `environment()`."""
    return [str(part) for part in (sdk() / "dotnet", program, *arguments)]


def run(program: Path, *arguments: object, stdin: str = "", timeout: float = 120) -> str:
    """Run a program to its end, and return what it printed."""
    done = subprocess.run(
        command(program, *arguments),
        env=environment(),
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def _compile(folder: Path, *arguments: object) -> None:
    done = subprocess.run(
        [str(part) for part in (sdk() / "dotnet", *arguments)],
        cwd=folder,
        env=environment(),
        capture_output=True,
        encoding="utf-8",
    )
    if done.returncode:
        raise CompileError(done.stdout + done.stderr)


def _cached(files: list[Path], settings: str, make: Callable[[Path], None]) -> Path:
    contents = [path.read_bytes() for path in (Path(__file__), *files)]
    folder = BUILDS / hashlib.sha256(repr((sdk(), settings, contents)).encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "built").exists():
            make(folder)
            (folder / "built").touch()
    return folder
