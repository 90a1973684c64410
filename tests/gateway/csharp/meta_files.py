"""Writes the .meta files that the C# package lacks: `python -m tests.gateway.csharp.meta_files`.

Unity ignores a file without one in a package that it may not change, such as one from a git URL.
"""

import uuid
from pathlib import Path

from tests.gateway.csharp.dotnet import PACKAGE


def assets() -> list[Path]:
    """What Unity imports. It passes over names that start with a dot or end with a tilde."""
    return [
        path
        for path in sorted(PACKAGE.rglob("*"))
        if path.suffix != ".meta"
        and not any(p.startswith(".") or p.endswith("~") for p in path.relative_to(PACKAGE).parts)
    ]


def meta_of(asset: Path) -> Path:
    return asset.with_name(f"{asset.name}.meta")


if __name__ == "__main__":
    for asset in assets():
        if not meta_of(asset).exists():
            folder = "folderAsset: yes\n" * asset.is_dir()
            text = f"fileFormatVersion: 2\nguid: {uuid.uuid4().hex}\n{folder}"
            meta_of(asset).write_text(text, "utf-8")
