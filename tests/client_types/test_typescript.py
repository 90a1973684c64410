"""The generated TypeScript, with the real compiler and a real world."""

import json
import shutil
import subprocess

import pytest

from tests.client_types import games
from tests.client_types.games import worldshard
from tests.gateway.javascript.node import node_command
from tests.needs import need

pytestmark = pytest.mark.long

STRICTEST = {
    "strict": True,
    "exactOptionalPropertyTypes": True,
    "noUncheckedIndexedAccess": True,
    "verbatimModuleSyntax": True,
    "target": "es2022",
    "module": "nodenext",
    "types": [],
}

USES = {
    "demo": 'const left: game.Int = await client.call("give", { to: 1, amount: 2 });',
    "starter": 'const name: string = client.me.props.name; client.call("say", { text: name });',
    "empty": "client.me.position;",
    "arena": 'client.on("event", (e) => e.name === "shot" && e.fields.to[1].toFixed());',
    "rpg": 'const members: string[] = await client.call("join_guild", { guild: "g" });',
    "strategy": 'client.call("order", { units: [1, 2], x: 3, y: 4 });',
}


def compile_project(folder, *files, **options):
    """Return what tsc prints."""
    project = {"compilerOptions": STRICTEST | options, "files": files}
    (folder / "tsconfig.json").write_text(json.dumps(project))
    (folder / "package.json").write_text('{"type": "module"}')
    done = subprocess.run([need("tsc")], cwd=folder, capture_output=True, encoding="utf-8")
    assert (done.returncode == 0) == (done.stdout + done.stderr == "")
    return done.stdout + done.stderr


@pytest.fixture
def project(tmp_path):
    need("tsc")
    shutil.copytree(games.HERE / "programs", tmp_path, dirs_exist_ok=True)
    worldshard(games.write_awkward_game(tmp_path / "game"), "types", "typescript", "../world")
    return tmp_path


def test_the_types_of_every_shipped_game_compile(tmp_path):
    need("tsc")
    start = 'import * as game from "./game.js";\ndeclare const client: game.Client;\n'
    for name, folder in games.shipped_games(tmp_path).items():
        worldshard(folder, "types", "typescript", tmp_path / name)
        (tmp_path / name / "use.ts").write_text(start + USES[name])

    # For a project that has the library as a package, and wants to do sums with integers.
    worldshard(tmp_path, "types", "typescript", "bare", "--no-library", "--safe-integers")
    shutil.copytree(
        games.EXAMPLES.parent / "gateway/javascript", tmp_path / "node_modules/worldshard"
    )
    (tmp_path / "bare/use.ts").write_text(f"{start}client.me.props.gold + 1;")

    programs = [f"{name}/use.ts" for name in [*USES, "bare"]]
    assert compile_project(tmp_path, *programs, noEmit=True) == ""


def test_each_mistake_fails_on_its_own_line_and_untyped_use_still_compiles(project):
    output = compile_project(
        project, "wrong.ts", "untyped.ts", "plain.js", noEmit=True, allowJs=True
    )
    marked = [games.lines_marked_wrong(project / name) for name in ("wrong.ts", "plain.js")]
    assert games.lines_with_errors(output) == marked[0] | marked[1], output


def test_a_typed_program_gets_what_its_types_say_and_notices_a_save(project):
    assert compile_project(project, "play.ts") == ""
    with games.running(project / "game") as dev:
        command = [*node_command(), "--no-warnings", project / "play.js", dev.url]
        lines = games.play_through_a_save(command, dev.folder)
        assert lines == ["current: true", "current: false", "resumes: 0"]

        stale = dev.run("types", "typescript", "../world", "--url", dev.url, "--check")
        assert (stale.returncode, "out of date in game.d.ts, game.js" in stale.stderr) == (1, True)
        worldshard(dev.folder, "types", "typescript", "../world", "--url", dev.url)
    assert "is up to date" in worldshard(dev.folder, "types", "typescript", "../world", "--check")
