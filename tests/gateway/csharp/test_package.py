"""The folder gateway/csharp as Unity, Godot and dotnet take it."""

import pytest

from tests.gateway.csharp import dotnet


@pytest.mark.long
def test_the_client_builds_without_a_warning_and_leaves_nothing_in_the_package():
    before = set(dotnet.PACKAGE.rglob("*"))
    assert dotnet.library().with_suffix(".xml").read_text("utf-8").count("<summary>") > 100
    assert set(dotnet.PACKAGE.rglob("*")) == before
