"""The games whose types the tests compile, and the command as a user runs it."""

import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from benchmarks.dev_process import WORLDSHARD, DevProcess, add_free_ports

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "examples"
WORLD = '[world]\nname = "awkward"\ngame = "game.py"\nwidth = 400\nheight = 400\n'
EMPTY_GAME = """
from worldshard import Game, Player
class Empty(Game):
    def new_player(self, login):
        return Player(at=(1, 1))
"""


def worldshard(folder, *arguments):
    command = [*WORLDSHARD, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=90)
    assert done.returncode == 0, done.stderr
    return done.stdout


def write_awkward_game(folder):
    folder.mkdir(exist_ok=True)
    shutil.copy(HERE / "awkward_game.py", folder / "game.py")
    (folder / "world.toml").write_text(WORLD)
    return folder


def shipped_games(scratch):
    """The folder in which the command finds each of them, and a game that declares nothing."""
    empty = write_awkward_game(scratch / "empty")
    (empty / "game.py").write_text(EMPTY_GAME)
    worldshard(scratch, "new", "starter")
    examples = {name: EXAMPLES / name for name in ("arena", "rpg", "strategy")}
    return {"demo": scratch, "starter": scratch / "starter", "empty": empty, **examples}


@contextmanager
def running(folder):
    with DevProcess(folder, add_free_ports(folder / "world.toml")) as dev:
        dev.expect("Stop it with Ctrl-C")
        yield dev


def save_a_newer_game(folder):
    """It has a kind, an event and values that the old types lack, and has lost and changed some."""
    text = (folder / "game.py").read_text("utf-8")
    for old, new in {
        "    RARE = 2\n": "    RARE = 2\n    EPIC = 3\n",
        'Literal["calm", ': 'Literal["calm", "wild", ',
        "    hero: int = public(5)\n": "    hero: int = server(5)\n",
        "namespace: int =": "namespace: int | str =",
        "class Visitor(": "class Bear(Beast):\n    pass\n\n\n@event\nclass Roar:\n    pass\n\n\n"
        "class Visitor(",
        "def shut(self) -> None:\n": "def shut(self) -> None:\n"
        "        self.spawn(Bear(at=(51, 50)))\n"
        "        self.emit(Roar())\n"
        "        self.bag = [Item('orb', rarity=Rarity.EPIC)]\n"
        "        self.stance, self.namespace = 'wild', 'text'\n",
    }.items():
        assert old in text
        text = text.replace(old, new)
    (folder / "game.py").write_text(text, "utf-8")


def play_through_a_save(command, folder, environment=None):
    """Run a program, save a newer game when it asks for that, and return its other lines."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=environment, encoding="utf-8", **pipes) as run:
        try:
            lines = []
            for line in run.stdout:
                if line.strip() == "save now":
                    save_a_newer_game(folder)
                else:
                    lines.append(line.strip())
            assert run.wait() == 0, "\n".join(lines)
        finally:
            run.kill()
    return lines


def lines_marked_wrong(program):
    lines = enumerate(program.read_text("utf-8").split("\n"), start=1)
    return {(program.name, number) for number, line in lines if line.endswith("// wrong")}


def lines_with_errors(output):
    """Both compilers print `file(line,column): error`."""
    found = re.findall(r"([\w.]+)\((\d+),\d+\): error", output)
    return {(name, int(number)) for name, number in found}
