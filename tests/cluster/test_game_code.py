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
from cluster.launch.preflight import check_world, try_terrains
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


def test_a_module_that_was_saved_as_utf16_is_named(folder):
    (folder.path / "shop_parts/prices.py").write_text("AXE = 1", encoding="utf-16")
    with pytest.raises(UserError, match=r"UTF-8.*prices.py, line 1"):
        folder.gather()


def test_a_command_from_another_folder_gives_the_game_the_world_files(folder, tmp_path):
    reads = "open('motto.txt').close()"
    folder.write({"shop_game.py": f"{GAME}\n    def populate(self): {reads}\n{reads}"})
    bundle, _ = check_world(folder.on_disk())
    assert bytes(folder.path / "motto.txt") in bundle.files
    assert Path.cwd() == tmp_path


def test_an_emptied_world_file_does_not_deploy_the_built_in_game(folder):
    folder.write({"world.toml": ""})
    with pytest.raises(UserError, match="no longer names a game"):
        folder.gather()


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
            "shop_game.py": f"{library}open('stripe.key').close()\nimport random\n{GAME}",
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


FINDS_ITS_CONTENT = """
import glob, importlib, importlib.metadata, os, pkgutil, numpy, shop_monsters
HERE = Path(__file__).parent
assert not [*importlib.metadata.distributions(name="absent")]
Shop.content = (
    [m.name for m in pkgutil.iter_modules(shop_monsters.__path__)],
    {path.name: path.read_text() for path in (HERE / "items").glob("*.txt")},
    [os.path.basename(path) for path in glob.glob(f"{HERE}/items/*.txt")],
    [files for _, _, files in os.walk(HERE / "items")],
    numpy.loadtxt((HERE / "curve.csv").read_text().splitlines()).tolist(),
)
"""


def test_a_game_that_searches_folders_for_its_content_finds_that_of_its_bundle(folder):
    content = ["shop_monsters/__init__.py", "shop_monsters/wolf.py", "items/axe.txt"]
    folder.write(dict.fromkeys(content, "1") | {"curve.csv": "1 2"})
    folder.write({"shop_game.py": GAME + FINDS_ITS_CONTENT})
    first = folder.gather()
    folder.write({"items/.axe.txt.swp": "", "nohup.out": ""})
    assert folder.gather() == first
    folder.write({"curve.csv": "3 4"})
    assert folder.gather() != first
    folder.write({"shop_monsters/bat.py": "", "items/bow.txt": "2"})
    for name in ("shop_monsters/wolf.py", "items/axe.txt", "items/.axe.txt.swp"):
        (folder.path / name).unlink()
    found = folder.loader().load(first).rules.game.content
    assert found == (["wolf"], {"axe.txt": "1"}, ["axe.txt"], [["axe.txt"]], [1, 2])
    found = folder.loader().load(folder.gather()).rules.game.content
    assert found == (["bat"], {"bow.txt": "2"}, ["bow.txt"], [["bow.txt"]], [3, 4])


@pytest.mark.parametrize("stand_in", ["types.SimpleNamespace()", "Lazy(__name__)"])
def test_a_module_that_puts_an_object_in_its_place_is_imported_anew(folder, stand_in):
    loader = folder.loader()
    for sale in (1, 2):
        lines = "import sys, types", "class Lazy(types.ModuleType): ..."
        swap = f"sys.modules[__name__] = me = {stand_in}", f"me.SALE = {sale}"
        folder.write({"shop_extras.py": "\n".join(lines + swap)})
        folder.write({"shop_game.py": f"import shop_extras\n{GAME}"})
        assert loader.install(folder.gather(loader)).rules.game.facts()[2] == sale


def test_a_package_from_elsewhere_is_bundled_with_what_only_a_handler_imports(folder, tmp_path):
    game = GAME.replace("import shop_extras", "from shop_common import late as shop_extras")
    start = f"import sys\nsys.path.append({str(tmp_path)!r})\nimport shop_common\n"
    folder.write({"shop_game.py": start + game, "../shop_common/__init__.py": ""})
    loader = folder.loader()
    for sale in (1, 22):
        folder.write({"../shop_common/late.py": f"SALE = {sale}"})
        assert loader.install(folder.gather(loader)).rules.game.facts()[2] == sale
