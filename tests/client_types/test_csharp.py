"""The generated C#, with the real compiler and a real world."""

import pytest

from tests.client_types import games
from tests.client_types.games import worldshard
from tests.gateway.csharp import dotnet

pytestmark = pytest.mark.long

PROGRAMS = games.HERE / "programs"

USES = {
    "demo": "long left = await ((OwnTraveller)me).Give(to: 1, amount: 2);",
    "starter": "await ((OwnHero)me).Say(((OwnHero)me).Name);",
    "arena": "if (sent.Typed() is Shot shot) await ((OwnHero)me).Shoot(shot.To.Item1, 0);",
    "rpg": 'string member = (await ((OwnHero)me).JoinGuild("g"))[0];',
    "strategy": "await ((OwnCommander)me).Order(new long[] { 1, 2 }, x: 3, y: 4);",
}
USE = """
namespace Shipped.{name} {{ static class Use {{
    static async System.Threading.Tasks.Task Run(OwnPlayer me, Worldshard.GameEvent sent)
    {{ {use} }}
}} }}
"""


@pytest.fixture
def game(tmp_path):
    dotnet.sdk()
    return games.write_awkward_game(tmp_path / "game")


def test_the_types_of_every_shipped_game_compile_for_unity(game, tmp_path):
    for name, folder in {**games.shipped_games(tmp_path), "awkward": game}.items():
        out = tmp_path / "out" / name
        worldshard(folder, "types", "csharp", out, "--no-library", "--namespace", f"Shipped.{name}")
        if name in USES:
            (out / "Use.cs").write_text(USE.format(name=name, use=USES[name]))
    assert dotnet.build(sorted(tmp_path.glob("out/*/*.cs")), program=False).exists()


def test_each_mistake_fails_on_its_own_line(game):
    worldshard(game, "types", "csharp", "out", "--no-library")
    with pytest.raises(dotnet.CompileError) as failure:
        dotnet.build([PROGRAMS / "Wrong.cs", *sorted(game.glob("out/*.cs"))], program=False)
    output = str(failure.value)
    assert games.lines_with_errors(output) == games.lines_marked_wrong(PROGRAMS / "Wrong.cs"), (
        output
    )


def test_a_typed_program_gets_what_its_types_say_and_outlives_a_save(game, tmp_path):
    worldshard(game, "types", "csharp", tmp_path / "out", "--namespace", "Isles.Client")
    sources = [PROGRAMS / "Play.cs", *sorted(tmp_path.glob("out/**/*.cs"))]
    program = dotnet.build(sources, with_client=False)
    with games.running(game) as dev:
        command = dotnet.command(program, dev.url)
        assert games.play_through_a_save(command, game, dotnet.environment()) == [
            "allocated: 0",
            "current: True",
            "current: False",
            "Hero.stance has a value that its type does not allow",
            "Hero.namespace has a value that its type does not allow",
            "Hero.hero was not sent",
            "resumes: 0, Connected",
        ]
