import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.bots import Trace, TraceError, TraceOptionError, read_trace
from gateway.bots.trace.tracks import Sample, Track

CLEAN = "time,id,x,y\n0,1,1.5,-2\n0.5,1,1234.25,3\n0.5,2,0,0.125\n"
EXPECTED = Trace(
    (
        Track("1", (Sample(0, 1.5, -2), Sample(0.5, 1234.25, 3))),
        Track("2", (Sample(0.5, 0, 0.125),)),
    )
)
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED_AS = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "code page": ("Fußgänger\n" + GERMAN).encode("cp1252"),
    "utf-32": CLEAN.encode("utf-32"),
    "utf-32 without a mark": CLEAN.encode("utf-32-le"),
    "code page with spaced thousands": GERMAN.replace("1234", "1\xa0234").encode("cp1252"),
    "code page with microseconds": ("t (\xb5s),id,x,y\n" + BODY.replace("0.5,", "5e5,")).encode(
        "cp1252"
    ),
    "code page in another title": ("time,id,x,y,idé\n" + BODY).encode("cp1252"),
    "frames beside the time": "frame," + CLEAN.replace("\n0", "\n9,0"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "decimal commas": GERMAN,
    "thousands": GERMAN.replace("1234", "1.234"),
    "quoted thousands": CLEAN.replace("1234.25", '"1,234.25"'),
    "quoted decimal commas": '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "aligned with spaces": CLEAN.replace(",", "   "),
    "header with units": ' Time (s) ,"ID", X [m],y_m\n' + BODY,
    "other names": "# t,trackId,pos_x,pos_y\n" + BODY,
    "milliseconds": "time_ms,id,x,y\n" + BODY.replace("0.5,", "500,"),
    "late start": HEADER + "100,1,1.5,-2\n100.5,1,1234.25,3\n100.5,2,0,0.125\n",
    "other columns": 'y,note,x,x_speed,id,time\n-2,"a,\nb",1.5,,1,0\n3,,1234.25,9,1,.5\n'
    "1.25e-1,,0,,2,0.5",
    "blank lines": "\n" + CLEAN.replace("\n", ",\n\n,,,,\n"),
    "title rows": 'sep=,\nExport of time id x y, "March\n\n' + CLEAN,
    "comment": CLEAN + "# the end, at last\n",
    "unsorted": HEADER + "".join(reversed(ROWS)),
    "two files joined": CLEAN + "\ufeff" + CLEAN,
    "ids as floats": CLEAN.replace("0,1,", "0,1.0,"),
    "tabs after commas": CLEAN.replace(",", ",\t"),
    "comma in another title": CLEAN.replace(",", "\t").replace("y\n", "y\tspeed, mean\n"),
    "typeset minus": CLEAN.replace("-", "\u2212"),
}

REFUSED = {
    "empty": ("\n", 1, "empty"),
    "no header": (BODY, 1, "no header"),
    "no samples": (HEADER, 1, "no samples"),
    "frames for time": ("title\nframe,id,x,y\n" + BODY, 2, "frame-rate"),
    "two x columns": ("time,id,x,y,X\n" + BODY, 1, "2 x columns"),
    "unknown unit": ("time (days),id,x,y\n" + BODY, 1, "unit 'days'"),
    "mixed units": ("time,id,x (m),y (cm)\n" + BODY, 1, "one unit"),
    "bare decimal commas": (CLEAN + "1,1,2,5,3,5\n", 5, "semicolons"),
    "cut short": (CLEAN + "1,1,2", 5, "4 cells and this 3"),
    "empty cell": (CLEAN + "1,1,,2\n", 5, "x is ''"),
    "empty id": (CLEAN + "1,,1,2\n", 5, "id is empty"),
    "nan": (CLEAN + "\n1,1,2,NaN\n", 6, "y is 'NaN'"),
    "overflow": (CLEAN + "1,1,2,1e999\n", 5, "too large"),
    "clock time": (CLEAN + "00:01,1,2,3\n", 5, "number of seconds"),
    "spreadsheet error": (CLEAN + "#N/A,1,2,3\n", 5, "time is '#N/A'"),
    "control characters": (CLEAN + "1,1,\x1b[2J,3\n", 5, "x is"),
    "mixed marks": (GERMAN + "1;1;2.5;3\n", 5, "one mark"),
    "fraction or thousands": ("time\tid\tx\ty\n0\t1\t1,234\t999\n", 2, "thousands"),
    "two places at once": (CLEAN + "0,1,9,9\n", 5, "on line 2"),
    "open quote": ('time,id,x,y,note\n0,1,1,1,"a\n1,1,2,2,b\n', 2, "quotation"),
    "utf-16 cut short": (CLEAN.strip().encode("utf-16")[:-1], 4, "y is"),
    "workbook": (b"PK\x03\x04\x00", 1, "as CSV"),
}


def saved(folder, content):
    path = folder / "walk.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("form", SAVED_AS)
def test_way_of_saving_does_not_change_the_trace(tmp_path, form):
    assert read_trace(saved(tmp_path, SAVED_AS[form])) == EXPECTED


@pytest.mark.parametrize("fault", REFUSED)
def test_doubtful_file_is_not_guessed_at(tmp_path, fault):
    content, line, reason = REFUSED[fault]
    with pytest.raises(TraceError, match=f"walk.csv, line {line}: .*{reason}") as caught:
        read_trace(saved(tmp_path, content))
    assert str(caught.value).isprintable()


SAMPLES = [(780, 1, 1.5, -2), (790, 1, 1234.25, 3), (790, 2, 0, 0.125)]
"""EXPECTED, at 20 frames a second."""
OBSMAT = "".join(
    "".join(f"{number:16.7e}" for number in (frame, walker, x, 0, y, 1.6, 0, -0.2)) + "\r\n"
    for frame, walker, x, y in SAMPLES
)
TABS = "".join("\t".join(str(float(number)) for number in row) + "\n" for row in SAMPLES)

WITH_OPTIONS = {
    "obsmat": (OBSMAT, "frame,id,x,z,y", 20),
    "obsmat with every column named": (OBSMAT, "Frame, ID, pos_x, pos_z, pos_y, vx, vz, vy", 20),
    "obsmat in utf-16": (OBSMAT.encode("utf-16"), "frame,id,x,,y", 20),
    "obsmat with decimal commas": (OBSMAT.replace(".", ","), "frame,id,x,z,y", 20),
    "tabs": (TABS, "frame,id,x,y", 20),
    "bars and decimal commas": (GERMAN.partition("\n")[2].replace(";", "|"), "time,id,x,y", None),
    "semicolons": (GERMAN.partition("\n")[2], "time,id,x,y", None),
    "milliseconds": (BODY.replace("0.5,", "500,"), "time_ms,id,x,y", None),
    "comments": ("# 20 fps, 2 walkers, 1 day\n\nSquare\n" + TABS + "# end\n", "frame,id,x,y", 20),
    "header of other names": (2 * ("when,who,east,north\n" + BODY), "time,id,x,y", None),
    "header that is overruled": ("time,id,y,x\n" + BODY, "time,id,x,y", None),
    "header with frames": ("frame_id\tped\tx\ty\n" + TABS, None, 20),
    "header with time in frames": ("time (frames)\tid\tx\ty\n" + TABS, "frame,id,x,y", 20),
}


@pytest.mark.parametrize("form", WITH_OPTIONS)
def test_columns_and_frame_rate_describe_a_file(tmp_path, form):
    content, columns, frame_rate = WITH_OPTIONS[form]
    assert read_trace(saved(tmp_path, content), columns, frame_rate) == EXPECTED


@pytest.mark.parametrize(
    ("content", "suggestion"),
    [
        (OBSMAT, 2),
        (BODY, 0),
        (TABS, 1),
        ("frame\tid\tx\ty\n" + TABS, 0),
        ("when,who,x,y\n" + BODY, 0),
        ("step\tid\tx\ty\n" + TABS, 1),
    ],
    ids=["obsmat", "seconds", "tabs", "frames", "other names", "frames by another name"],
)
def test_following_an_errors_advice_reads_the_file(tmp_path, content, suggestion):
    path = saved(tmp_path, content)
    with pytest.raises(TraceError) as caught:
        read_trace(path)
    words = re.findall("`(.*?)`", str(caught.value))[suggestion].split()
    flags = dict(zip(words[::2], words[1::2], strict=True))
    frame_rate = 20 if flags.pop("--frame-rate", None) else None
    assert read_trace(path, flags.pop("--columns", None), frame_rate) == EXPECTED
    assert flags == {}


@pytest.mark.parametrize(
    ("content", "columns", "frame_rate", "says"),
    [
        (TABS, "frame,id,x,z,y", 20, "line 1: --columns needs 5 cells and this line has 4"),
        ("0,ann,,2\n" + BODY, "time,id,x,y", None, "line 1: x is ''"),
        ("#DIV/0!\t1\t1\t1\n" + TABS, "frame,id,x,y", 20, "line 1: frame is '#DIV/0!'"),
        (OBSMAT + OBSMAT[:70], "frame,id,x,z,y", 20, "line 4: a sample has 8 cells and this 5"),
        (TABS + "late\t1\t1\t1", "frame,id,x,y", 20, "line 4: frame is 'late'"),
        (HEADER, "time,id,x,y", None, "no sample"),
        ("time (frames)\tid\tx\ty\n" + TABS, None, 20, "line 1: .* call it frame"),
        (CLEAN, None, 20, "line 1: .* leave out --frame-rate"),
    ],
)
def test_file_that_does_not_fit_its_options_is_refused(
    tmp_path, content, columns, frame_rate, says
):
    with pytest.raises(TraceError, match=says):
        read_trace(saved(tmp_path, content), columns, frame_rate)


@pytest.mark.parametrize(
    ("columns", "frame_rate", "says"),
    [
        ("frame,id,x,y", None, "--frame-rate 25"),
        ("time,id,x,y", 25, "leave out --frame-rate"),
        ("time,id,x,z", None, "no y column"),
        ("time,id,x,x,y", None, "2 x columns"),
        ("", None, "no time or id or x or y"),
        *(("frame,id,x,y", rate, "--frame-rate must be") for rate in (0, -1, 1e-320, float("nan"))),
    ],
)
def test_options_that_fit_no_file_are_refused(tmp_path, columns, frame_rate, says):
    with pytest.raises(TraceOptionError, match=says):
        read_trace(saved(tmp_path, TABS), columns, frame_rate)


def test_a_space_in_an_id_does_not_split_a_line_that_has_tabs(tmp_path):
    trace = read_trace(saved(tmp_path, "0\twalker 1\t2\t3\n"), "time,id,x,y")
    assert trace.tracks == (Track("walker 1", (Sample(0, 2, 3),)),)


@pytest.mark.parametrize(
    ("code_page", "ids"),
    [("cp1252", ("Zoë", "Zoé")), ("cp1251", ("Иван", "Юлия")), ("cp932", ("山田", "山本"))],
)
def test_ids_in_a_code_page_stay_apart(tmp_path, code_page, ids):
    content = "time,id,x,y\n0,{},0,0\n0,{},1,1\n".format(*ids).encode(code_page)
    assert len(read_trace(saved(tmp_path, content)).tracks) == 2


def test_missing_file_is_a_message_not_a_traceback(tmp_path):
    with pytest.raises(TraceError, match=r"absent\.csv: No such file"):
        read_trace(tmp_path / "absent.csv")


def test_ids_that_are_not_numbers_stay_apart(tmp_path):
    trace = read_trace(saved(tmp_path, "id,time,x,y\n#1,0,0,0\n007,0,0,0\n7,0,0,0\nZoë,0,0,0\n"))
    assert {track.id for track in trace.tracks} == {"#1", "007", "7", "Zoë"}


@given(st.integers(0, len(CLEAN)), st.binary(max_size=4) | st.text(',;"\n\t #.e-0').map(str.encode))
def test_damaged_file_raises_nothing_but_a_trace_error(tmp_path_factory, at, damage):
    content = CLEAN.encode()[:at] + damage + CLEAN.encode()[at:]
    try:
        trace = read_trace(saved(tmp_path_factory.getbasetemp(), content))
    except TraceError:
        return
    assert trace.tracks[0].start == 0


def test_fitting_does_not_stretch():
    trace = Trace((Track("a", (Sample(0, -1, 5), Sample(2, 3, 7))),))
    assert trace.fitted(100, 100, margin=0).bounds == (0, 25, 100, 75)
    assert trace.fitted(100, 10, margin=0.1).bounds == (42, 1, 58, 9)


def test_trace_of_one_spot_does_not_divide_by_zero():
    assert Trace((Track("a", (Sample(0, 3, 3),)),)).fitted(100, 50).bounds == (50, 25, 50, 25)


def test_position_does_not_run_past_the_ends_of_a_track():
    track = Track("a", (Sample(1, 0, 0), Sample(3, 4, 2)))
    assert [track.position_at(t) for t in (0, 2, 3, 9)] == [(0, 0), (2, 1), (4, 2), (4, 2)]
