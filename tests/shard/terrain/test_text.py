"""Maps as people type and save them are read as drawn, or with a warning that says why not."""

import re
import subprocess
import sys
import warnings

import pytest

from worldshard import Terrain


def drawing(terrain):
    *_, columns, rows = map(int, terrain.bounds)
    return "/".join(
        "".join("#."[terrain.is_free((x + 0.5, y + 0.5))] for x in range(columns))
        for y in range(rows)
    )


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("\n    ###\n    #..\n    ", "###/#.."),
        ("\n        ###\n        #  \n    ", "###/#.."),
        ("\n    # #\n      #\n", "#.#/..#"),
        ("\n    ###\n    # #", "###/#.#"),
        ("    ###\n    # #\n    ", "###/#.#"),
        ("\n\t\t###\n\t\t# #\n\t", "###/#.#"),
        ("\n    ###\n    ###\n    ", "###/###"),
        ("\ufeff\r\n  .#\r\n  ..\r\n\r\n", ".#/.."),
        ("#.\r.S\r", "#./.."),
        ("# #\n# #\n", "#.#/#.#"),
        ("...\n...", ".../..."),
    ],
)
def test_an_ordinary_map_is_read_without_a_warning(text, read):
    with warnings.catch_warnings(action="error"):
        assert drawing(Terrain.from_text(text)) == read


@pytest.mark.parametrize(
    ("text", "read", "says"),
    [
        ("## \n#. \n", "##./#..", "3 by 2 cells: every row ends with ' '"),
        ("\n    ## \n    #. \n    ", "##./#..", "every row ends with ' '"),
        (" ###\n #  \n", "###/#..", "starts with a space, which was dropped"),
        ("\n     ###\n     # #\n    ", "###/#.#", "starts with a space, which was dropped"),
        (" ##\n ##", "##/##", "starts with a space, which was dropped"),
        ("   \n# #\n###\n", "#.#/###", "the first row is all spaces"),
        ("###\n# #\n   ", "###/#.#", "the last row is all spaces"),
        ("\n    ###\n    # #\n       \n    ", "###/#.#", "the last row is all spaces"),
        ("\xa0#.\n\xa0##", ".#./.##", r"every row starts with '\\xa0'"),
        ("#\t#\n###", "#.#/###", "each tab is one cell"),
        ("#.\f.#", "#./.#", r"'\\x0c' ends a row"),
        ("#\ufe0f.\n.#\ufe0f", "#../.#.", r"'\\ufe0f' takes no room"),
        ("#\u6728#\n###", "#.#/###", "looks two cells wide"),
        ("\uff03\u3000\uff03", "...", "looks like a wall but is a free cell"),
        ("101\n111", ".../...", "no cell is a wall.*'01' in `walls`"),
        ("#,.\n.,#", "#../..#", "the ',' between each two cells"),
    ],
)
def test_a_doubtful_map_is_read_as_ever_with_a_warning_at_the_callers_line(text, read, says):
    with pytest.warns(UserWarning, match="this map was read as") as caught:
        assert drawing(Terrain.from_text(text)) == read

    assert any(re.search(says, str(warning.message)) for warning in caught)
    assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("..\n...", "row 2 has 3 cells and row 1 has 2$"),
        ("##\n  \n##", "row 2 has 0 cells.*empty or all spaces"),
        ("##\n## ", "spaces at the ends of a row count as cells"),
        ("\t##\n    ##", "each tab is one cell"),
        ("##\n#\u200b#", r"'\\u200b' takes no room"),
        ("\n  \n", "the map is blank"),
    ],
)
def test_an_uneven_map_is_refused_with_the_cause(text, says):
    with pytest.raises(ValueError, match=says):
        Terrain.from_text(text)


def test_any_of_the_walls_is_blocked():
    assert drawing(Terrain.from_text("#~.\n\U0001d54f.#", walls="~\U0001d54f")) == ".#./#.."


def test_text_given_for_booleans_is_pointed_out():
    with pytest.warns(UserWarning, match="any text counts as true"):
        assert drawing(Terrain([["0", "1"], ["1", "0"]])) == "##/##"
    with pytest.raises(ValueError, match=r"Terrain\.from_text reads"):
        Terrain(["01", "10"])
    with warnings.catch_warnings(action="error"):
        assert drawing(Terrain([[1, True]])) == "##"
        assert drawing(Terrain([["", "tree"]])) == ".#"


def test_check_shows_the_warning(tmp_path):
    (tmp_path / "world.toml").write_text('[world]\ngame = "caves.py"\n')
    (tmp_path / "caves.py").write_text(
        "from worldshard import Game, Terrain\n"
        "CAVE = Terrain.from_text('## \\n#. ')\n"
        "class Caves(Game): pass\n"
    )
    command = [sys.executable, "-c", "from cluster.cli import main; main()", "check"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr

    assert "caves.py:2: UserWarning: this map was read as 3 by 2 cells: every row ends" in said
