import pytest

from cluster.config import find_world


@pytest.fixture
def world_of(tmp_path, monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)

    def write(text="", files=(), folder=""):
        for name, content in {"world.toml": text, **dict(files)}.items():
            (path := tmp_path / folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content)
        return find_world(tmp_path / folder / "world.toml")

    return write
