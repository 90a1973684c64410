"""The bounds in pyproject.toml."""

import ast
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from tests.platforms.wheels import supported_pythons

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
BOUNDS = {r.name: r.specifier for r in map(Requirement, PROJECT["dependencies"])}

PRIVATE_MODULES = ("numba.core", "llvmlite", "picows.picows", "ray.experimental")
"""Beside those whose names start with an underscore."""


def privately_used():
    packages = {"aiofastnet", "psycopg"}  # through undocumented methods, which no import shows
    packages.add("pytiled-parser")  # through its parsers of one layer and of one object
    for folder in ("cluster", "gateway", "shard", "worldshard"):
        for path in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    names = (
                        f"{getattr(node, 'module', '')}.{a.name}".lstrip(".") for a in node.names
                    )
                    private = (n for n in names if "._" in n or n.startswith(PRIVATE_MODULES))
                    packages.update(name.partition(".")[0] for name in private)
    return packages - {"cluster", "gateway", "shard", "worldshard"}


def test_a_package_that_is_used_through_private_names_is_held_to_its_tested_minor_version():
    packages = privately_used()
    assert {"ray", "numba", "llvmlite"} <= packages
    for package in packages:
        tested = Version(version(package))
        assert tested in BOUNDS[package]
        assert f"{tested.major}.{tested.minor + 1}" not in BOUNDS[package], package


@pytest.mark.parametrize(("package", "faulty"), [("pyjwt", "2.10.0"), ("psycopg", "3.2.4")])
def test_a_version_that_is_known_to_be_faulty_is_not_admitted(package, faulty):
    assert faulty not in BOUNDS[package]


def test_windows_installs_neither_ray_nor_uvloop():
    marked = [r for r in map(Requirement, PROJECT["dependencies"]) if r.name in ("ray", "uvloop")]
    for system, is_installed in {"win32": False, "darwin": True, "linux": True}.items():
        assert [r.marker.evaluate({"sys_platform": system}) for r in marked] == [is_installed] * 2


def test_the_pythons_that_are_named_are_those_that_may_install_it():
    allowed = SpecifierSet(PROJECT["requires-python"]).filter(f"3.{minor}" for minor in range(30))
    assert [*allowed] == supported_pythons()
