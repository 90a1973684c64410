"""Bundles, and several versions of one game in one process."""

import gc
import sys
import traceback
import weakref
from dataclasses import replace
from pathlib import Path

import pytest
from prometheus_client import REGISTRY

from cluster.config import find_world
from cluster.config.live_keys import keys_needing_restart, with_live_keys
from cluster.errors import UserError
from cluster.game_code import archive
from cluster.game_code.bundle import BundleFolder
from cluster.game_code.loader import CodeLoader
from cluster.launch.preflight import try_terrains
from cluster.simulation import Simulation

GAME = """
from dataclasses import dataclass
from pathlib import Path

from prometheus_client import Counter
from shop_parts import prices
from worldshard import Entity, Game, Player, command, message, public

SALES = Counter("shop_sales", "Sales.")
MOTTO = (Path(__file__).parent / "motto.txt").read_text()


@dataclass
class Item:
    name: str = "axe"


class Customer(Player):
    bag: list[Item] = public([Item()])

    @command
    def buy(self) -> None:
        self.bag[0].name += "!"
        self.send(self.id, Customer.thank)

    @message
    def thank(self) -> None:
        assert all(other.bag for other in self.nearby(Customer))

    def on_enter(self, other: Entity) -> None: ...


class Shop(Game):
    def new_player(self, login):
        return Customer(at=(5, 5))

    @staticmethod
    def facts():
        import shop_extras

        return prices.AXE, MOTTO, shop_extras.SALE

    @staticmethod
    def fail():
        raise ValueError("the first version")
"""


class Folder:
    def __init__(self, path):
        self.path, self.loaders = path, []
        self.write(
            {
                "world.toml": '[world]\ngame = "shop_game.py"\n',
                "shop_game.py": GAME,
                "shop_parts/prices.py": "AXE = 1",
                "shop_extras.py": "SALE = 1",
                "motto.txt": "cheap",
                "state/.keep": "",
            }
        )
        self.started = self.on_disk()
        self.bundles = BundleFolder(self.started)

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(exist_ok=True, parents=True)
            (self.path / name).write_text(text)

    def change(self, number):
        files = {"shop_parts/prices.py": f"AXE = {number}", "shop_extras.py": f"SALE = {number}"}
        self.write(files | {"motto.txt": f"motto {number}"})

    def on_disk(self):
        return find_world(self.path / "world.toml")

    def loader(self, world=None):
        self.loaders.append(CodeLoader(world or self.started, self.bundles))
        return self.loaders[-1]

    def gather(self, loader=None):
        bundle, _ = (loader or self.loader()).gather(self.on_disk(), try_terrains)
        self.bundles.put(bundle)
        return bundle.version


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield (made := Folder(tmp_path / "game"))
    for loader in made.loaders:
        if loader._installed:
            loader._installed.modules.leave()
            loader._installed.modules.unregister_metrics()


def test_a_later_process_gets_the_bundle_whatever_has_become_of_the_disk(folder):
    version = folder.gather()
    folder.change(2)
    (folder.path / "shop_game.py").unlink()
    game = folder.loader().install(version).rules.game
    assert game.facts() == (1, "cheap", 1)
    assert sys.modules["shop_game"].__file__ == str(folder.path / "shop_game.py")
    assert (folder.path / "motto.txt").read_text() == "motto 2"
    with pytest.raises(ValueError, match="first") as raised:
        game.fail()
    assert 'raise ValueError("the first version")' in "".join(traceback.format_tb(raised.tb))


def test_the_version_goes_by_code_data_and_live_keys_and_not_by_the_place(folder, tmp_path):
    versions = [folder.gather()]
    folder.write({"notes.txt": "unread", "world.toml": '[world]\ngame = "shop_game.py"  # ours\n'})
    assert folder.gather() == Folder(tmp_path / "elsewhere").gather() == versions[0]
    keys = '[world]\ngame = "shop_game.py"\n[game]\nwolves = 1'
    for name, text in [("shop_extras.py", "SALE = 2"), ("motto.txt", "dear"), ("world.toml", keys)]:
        folder.write({name: text})
        versions.append(folder.gather())
    assert len(set(versions)) == 4


@pytest.mark.parametrize("on_a_cluster", [False, True])
def test_the_running_version_is_untouched_until_the_next_is_installed(folder, on_a_cluster):
    def bundled():
        if not on_a_cluster:
            return folder.gather(loader)
        folder.bundles.put(bundle := archive.pack(folder.on_disk()))
        return bundle.version

    node = replace(world := folder.started, folder=folder.path.parent / "node" / "first")
    loader = folder.loader(node if on_a_cluster else None)
    folder.bundles.put(archive.pack(world))
    folder.bundles.set_current(first := bundled())
    old = loader.install(first).rules.game
    sys.modules["shop_game"].SALES.inc()
    folder.change(2)
    new = loader.load(second := bundled())
    assert old.facts() == (1, "cheap", 1)
    with new.imported():
        assert new.rules.game.facts() == (2, "motto 2", 2)
    assert old.facts() == (1, "cheap", 1)
    assert REGISTRY.get_sample_value("shop_sales_total") == 1

    assert loader.install(second) is new
    assert new.rules.game.facts() == (2, "motto 2", 2)
    assert REGISTRY.get_sample_value("shop_sales_total") == 0


def test_a_mistake_names_its_line_and_leaves_the_running_version(folder):
    loader = folder.loader()
    game, path = loader.install(folder.gather(loader)).rules.game, sys.path[:]
    folder.write({"shop_parts/prices.py": "import sys\nsys.path.append('x')\nAXE = 1 / 0"})
    with pytest.raises(UserError, match=r"ZeroDivisionError.*prices.py, line 3"):
        folder.gather(loader)
    assert (game.facts(), sys.path) == ((1, "cheap", 1), path)
    assert REGISTRY.get_sample_value("shop_sales_total") == 0


def test_old_versions_are_freed(folder):
    loader, classes = folder.loader(), []
    for number in range(3):
        folder.change(number)
        code = loader.install(folder.gather(loader))
        world = Simulation(code.settings, code.rules)
        clients = [world.connect("ann"), world.connect("bob")]
        world.step(5)
        call = clients[0].call("buy")
        world.step(5)
        assert clients[0].results[call].error is None
        classes.append([weakref.ref(code.rules.game), weakref.ref(sys.modules["shop_game"].Item)])
    del code, world, clients
    gc.collect()
    gc.collect()
    assert [[ref() is not None for ref in refs] for refs in classes] == [[0, 0], [0, 0], [1, 1]]


@pytest.mark.parametrize("game", ["../examples/rpg/rpg.py", "game/typed_game.py", "game/market.py"])
def test_larger_games_are_freed_too(folder, game):
    original = Path(__file__).parents[1] / game
    for module in original.parent.glob("rpg_*.py"):
        folder.write({f"copy_of_{module.name}": module.read_text().replace("rpg_", "copy_of_rpg_")})
    folder.write({"shop_game.py": original.read_text().replace("from rpg_", "from copy_of_rpg_")})
    dungeons = "[maps.dungeon]\nwidth = 80\nheight = 40\ninstanced = true"
    folder.write({"world.toml": f'[world]\ngame = "shop_game.py"\n{dungeons}'})
    loader = folder.loader(folder.on_disk())
    code = loader.install(folder.gather(loader))
    Simulation(code.settings, code.rules).step(5)
    classes = [
        weakref.ref(kind.cls) for kind in code.rules.kinds if kind.cls.__module__ == "shop_game"
    ]
    del code
    folder.change(2)
    loader.install(folder.gather(loader))
    gc.collect()
    gc.collect()
    assert {ref() for ref in classes} == {None}


def test_a_bundle_has_modules_from_anywhere_and_no_secret_or_unread_file(folder, tmp_path):
    library = f"import sys\nsys.path.append({str(tmp_path)!r})\nimport shop_library\n"
    (tmp_path / "shop_library.py").write_text("")
    folder.write(
        {
            "shop_game.py": f"{library}open('game/stripe.key').close()\nimport random\n{GAME}",
            "random.py": "raise RuntimeError('the standard library comes first')",
            "stripe.key": "secret",
            "films/intro.mp4": "large",
            "films/deep/down.py": "",
            "venv/pyvenv.cfg": "",
            "venv/site.py": "",
        }
    )
    files = folder.bundles.get(folder.gather()).files
    names = "motto.txt", "random.py", "shop_extras.py", "shop_game.py", "shop_parts/prices.py"
    expected = [*(folder.path / name for name in names), tmp_path / "shop_library.py"]
    assert [*files] == [*map(bytes, expected)]


def test_a_key_that_needs_a_restart_is_named_and_keeps_its_value(folder):
    world = '[world]\ngame = "shop_game.py"\nmax_speed = 9\ntick_rate = 5\n'
    rest = "[view]\nradius = 7\n[game]\nwolves = 3\n[maps.north]\nwidth = 9\nheight = 9\n"
    folder.write({"world.toml": f"{world}{rest}[gateway]\ngrace = 1"})
    needing = keys_needing_restart(folder.started, folder.on_disk())
    assert needing == ["world.tick_rate", "gateway.grace", "maps.north"]
    settings = with_live_keys(folder.started, folder.on_disk()).settings
    assert (settings.max_speed, settings.view.radius, settings.game) == (9, 7, {"wolves": 3})
    assert (settings.tick_rate, settings.grace, settings.other_maps) == (20, 10, ())
