"""The folder gateway/csharp as Unity, Godot and dotnet take it."""

import json
import re

import pytest

import worldshard
from tests.gateway.csharp import dotnet
from tests.gateway.csharp.dotnet import PACKAGE, ROOT
from tests.gateway.csharp.meta_files import assets, meta_of


def test_each_asset_has_a_meta_file_with_a_guid_of_its_own():
    metas = set(PACKAGE.rglob("*.meta"))
    assert metas == set(map(meta_of, assets())), "run python -m tests.gateway.csharp.meta_files"
    guids = {re.search("^guid: ([0-9a-f]{32})$", m.read_text("utf-8"), re.M)[1] for m in metas}
    assert len(guids) == len(metas)


def test_the_manifest_has_the_version_of_the_server_and_names_a_sample():
    manifest = json.loads((PACKAGE / "package.json").read_text("utf-8"))
    assert manifest["version"] == worldshard.__version__
    [sample] = manifest["samples"]
    assert list((PACKAGE / sample["path"]).glob("*.cs"))
    assert json.loads((PACKAGE / "Runtime/Worldshard.asmdef").read_text("utf-8"))["name"]


def test_the_source_needs_no_compiler_option_and_no_reflection():
    """Unity reads no csproj, and IL2CPP strips what only reflection reaches."""
    for path in PACKAGE.glob("Runtime/*.cs"):
        text = path.read_text("utf-8")
        assert text.startswith("#nullable enable\n"), path
        assert not re.search(r"Reflection|Expressions|Activator|GetType\(|dynamic |unsafe ", text)


@pytest.mark.long
def test_the_client_builds_without_a_warning_and_leaves_nothing_in_the_package():
    before = set(PACKAGE.rglob("*"))
    assert dotnet.library().with_suffix(".xml").read_text("utf-8").count("<summary>") > 100
    assert set(PACKAGE.rglob("*")) == before
    assert not {"bin", "obj"} & {path.name for path in assets()}


@pytest.mark.long
def test_the_source_compiles_beside_a_projects_own_classes_of_any_name(tmp_path):
    """Most scripts have no namespace. Their `Timer` would win over a `using` outside of ours."""
    sources = sorted(PACKAGE.glob("Runtime/*.cs"))
    words = set(re.findall(r"\b[A-Z]\w+", "".join(path.read_text("utf-8") for path in sources)))
    assert {"Timer", "Action", "Task"} < words
    classes = "".join(f"class {word} {{ }}\n" for word in sorted(words - {"System", "Worldshard"}))
    (tmp_path / "Scripts.cs").write_text(classes, "utf-8")
    assert dotnet.build([*sources, tmp_path / "Scripts.cs"], program=False, with_client=False)


@pytest.mark.long
@pytest.mark.parametrize("engine", ["Unity", "Godot"])
def test_the_sample_compiles(engine, tmp_path):
    [sample] = (PACKAGE / "Samples~" / engine).glob("*.cs")
    as_in_a_new_project = tmp_path / sample.name
    as_in_a_new_project.write_text("#nullable disable\n" + sample.read_text("utf-8"), "utf-8")
    stand_ins = ROOT / f"tests/gateway/csharp/engines/{engine}.cs"
    assert dotnet.build([as_in_a_new_project, stand_ins], program=False).exists()


@pytest.mark.long
def test_the_code_in_the_manual_compiles(tmp_path):
    page = (ROOT / "docs/build-a-game/csharp.md").read_text("utf-8")
    code = "".join(re.findall("^```csharp\n(.*?)^```", page, re.M | re.S))
    assert "Client.Connect" in code
    (tmp_path / "Page.cs").write_text(
        "using System; using System.Security.Cryptography.X509Certificates;\n" + code, "utf-8"
    )
    assert dotnet.build([tmp_path / "Page.cs"]).exists()
