"""`worldshard new`, and the tutorial's code applied to it block by block."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

from tests.system.world import WORLDSHARD

PAGE = (Path(__file__).parents[2] / "docs/learn/tutorial.md").read_text()
BLOCKS = re.findall(r"^```python\n# ([\w.]+)(.*)\n((?s:.*?))^```", PAGE, re.MULTILINE)


def run(folder, *command):
    return subprocess.run(
        command,
        cwd=folder,
        env=os.environ | {"PYTEST_ADDOPTS": ""},
        capture_output=True,
        text=True,
        timeout=280,
    )


def follow_tutorial(parent, after_each_test=lambda folder: None):
    assert run(parent, *WORLDSHARD, "new", "hunt").returncode == 0
    folder = parent / "hunt"
    after_each_test(folder)
    for name, how, code in BLOCKS:
        file = folder / name
        if how == ", continued":
            code = f"{file.read_text()}\n\n{code}"
        elif how == ", from flinch on":
            code = file.read_text().partition("    def flinch")[0] + textwrap.indent(
                textwrap.dedent(code), "    "
            )
        file.write_text(code)
        if name.startswith("test_"):
            after_each_test(folder)
    return folder


def test_the_new_game_and_each_stage_of_the_tutorial_pass_their_tests(tmp_path):
    passed = []

    def run_pytest(folder):
        done = run(folder, sys.executable, "-m", "pytest", "-q")
        assert done.returncode == 0, done.stdout
        passed.append(int(re.search(r"(\d+) passed", done.stdout)[1]))

    folder = follow_tutorial(tmp_path, run_pytest)

    assert passed == [2, 4, 6]
    assert "'hunt' is in order" in run(folder, *WORLDSHARD, "check").stdout


def test_new_overwrites_nothing_and_takes_any_folder_name(tmp_path):
    name = 'my "first" gäme\\'
    assert run(tmp_path, *WORLDSHARD, "new", name).returncode == 0
    assert "is in order" in run(tmp_path / name, *WORLDSHARD, "check").stdout
    (tmp_path / name / "game.py").unlink()
    (tmp_path / name / "world.toml").write_text("mine")

    for folder, says in [(name, "exists already"), (f"{name}/world.toml", "cannot write in")]:
        done = run(tmp_path, *WORLDSHARD, "new", folder)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1)
        assert says in done.stderr
    assert (tmp_path / name / "world.toml").read_text() == "mine"
    assert not (tmp_path / name / "game.py").exists()
