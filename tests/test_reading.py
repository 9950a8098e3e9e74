import bz2
import csv
import gzip
import io
import lzma
import unicodedata
import zipfile
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from support import CLEAN, LINES, PENGUINS, SSE, TEXT, assert_is_clean, seeds

import stepsel
from stepsel.io import store
from stepsel.io.cells import numeral
from stepsel.io.text import chunks


def with_line(number, text, lines=LINES):
    return "\n".join([*lines[: number - 1], text, *lines[number:]]) + "\n"


def small_blocks(size):
    return mock.patch.object(chunks, "CHUNK_SIZE", size)


@pytest.mark.parametrize("size", [10, 100, 400])
def test_a_chunk_reads_the_same_in_pieces_even_if_they_are_shorter_than_a_row(size):
    whole = stepsel.fit(PENGUINS, target="body_mass_g").report["model"]
    with mock.patch.object(chunks, "_PIECE_SIZE", size):
        assert stepsel.fit(PENGUINS, target="body_mass_g").report["model"] == whole


HABITS = ["bom", "quoted", "padded", "title", "blanks", "trailing", "totals", "dressed", "notes", "row_names"]
dialects = st.fixed_dictionaries(
    {
        "separator": st.sampled_from(",;\t| "),
        "decimal": st.sampled_from(".,"),
        "newline": st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"]),
        "block": st.sampled_from([1, 50, 300, 1 << 20]),
        "memory": st.sampled_from([0, 1 << 30]),
        **dict.fromkeys(HABITS, st.booleans()),
    }
)


@settings(max_examples=max(150, settings().max_examples))
@given(dialects)
def test_every_dialect_and_block_size_gives_one_answer(tmp_path_factory, d):
    frame, is_aligned = pd.read_csv(CLEAN), d["separator"] == " "
    if d["totals"]:
        frame.loc[30] = frame.sum(numeric_only=True).round(2).to_dict() | {"group": "Total"}

    def number(value, column):
        text = (
            {"a": f"{value}%", "b": f"{value}".replace("-", "−"), "c": f"${value:,}"}.get(column)
            if d["dressed"]
            else None
        )
        return (text or str(value)).translate(str.maketrans(".,", ",.") if d["decimal"] == "," else {})

    rows = [
        [cell if column == "group" else number(cell, column) for column, cell in row.items()]
        for _, row in frame.iterrows()
    ]
    rows = [list(frame.columns), *rows]
    if d["notes"]:
        rows = [[*row, f'note {i}, "two"\nlines; here' if i else "note"] for i, row in enumerate(rows)]
    if d["row_names"] and (d["quoted"] or not is_aligned):
        rows = [[str(i or ""), *row] for i, row in enumerate(rows)]
    rows = [[*row, ""] for row in rows] if d["trailing"] and not is_aligned else rows

    def field(cell):
        special = any(character in cell for character in (d["separator"], '"', "\n"))
        return '"' + cell.replace('"', '""') + '"' if special or d["quoted"] else cell

    lines = [(d["separator"] + " " * d["padded"]).join(map(field, row)) for row in rows]
    if d["blanks"]:
        lines = [*lines[:9], "", d["separator"] * (len(rows[0]) - 1), *lines[9:], "  "]
    lines = ["Field trial", "", *lines] if d["title"] else lines
    path = tmp_path_factory.getbasetemp() / "dialect.csv"
    path.write_bytes(("\ufeff" * d["bom"] + d["newline"].join(lines)).encode())
    with small_blocks(d["block"]), mock.patch.object(store, "MEMORY_BUDGET", d["memory"]):
        reading = assert_is_clean(path)["data"]["reading"]
    assert (reading["separator"], reading["decimal"]) == (d["separator"], d["decimal"])


@settings(max_examples=max(200, settings().max_examples))
@given(seeds, st.sampled_from([40, 1 << 20]), st.sampled_from(["describe", "corr", "stepwise", "fit"]))
def test_random_damage_gives_a_result_or_a_message(tmp_path_factory, seed, block, command):
    random, content = np.random.default_rng(seed), bytearray(TEXT.encode())
    junk = [
        b'"',
        b",",
        b";",
        b"\n",
        b"\r",
        b"\0",
        b"\xff",
        b" ",
        b"\t",
        b"-",
        b"e",
        b"1e999",
        b"1e99",
        b"NA",
        b"0x1",
        b"",
    ]
    for _ in range(random.integers(1, 6)):
        at = random.integers(len(content) + 1) // random.choice([1, 1, 20])
        content[at : at + random.choice([0, 1, 1, 8, 700])] = junk[random.integers(len(junk))]
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_bytes(content)
    try:
        with small_blocks(block):
            result = getattr(stepsel, command)(path, **{} if command == "describe" else {"target": "y"})
        outcome = result.render() + result.render("json")
    except stepsel.StepselError as error:
        outcome = str(error)
    assert len(outcome) > 20


@pytest.mark.parametrize("padding", [0, 5000], ids=["early", "late"])
@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("1,2,3,east,4,5", ["6 fields", "has 5"]),
        ("1,2,3,east", ["column y", "4 fields"]),
        ('1,2,3,"east,4', ["column group", "quote"]),
        ('1,2,3,east,"4', ["column y", "quote"]),
        ("about 40,2,3,east,4", ["column a", "'about 40'", "--na-values"]),
        ("1,-inf,3,east,4", ["column b", "infinite"]),
        ("1,2,0x1F,east,4", ["column c", "'0x1F'"]),
        ('"2,87",2,3,east,4', ["column a", "decimal point"]),
        ("1,2,3,Ab,4\n1,2,3,AB,4\n1,2,3,AB,4", ["column group", "'Ab'", "--categorical group"]),
        ("-999,2,3,east,4", ["column a", "--na-values -999", "--not-missing -999"]),
        ("25.0 b,2,3,east,4", ["column a", "'25.0 b'", "flag"]),
        (LINES[0], ["second header"]),
    ],
)
def test_a_fault_is_named_with_its_true_line(write, padding, row, words):
    lines = [LINES[0], "", *(LINES[1:] * 200)[: padding + 6], row, *LINES[1:]]
    with small_blocks(9000), pytest.raises(stepsel.DataError) as caught:
        stepsel.fit(write("\n".join(lines)), target="y")
    for word in ["data.csv", f"line {padding + 9}", *words]:
        assert word in str(caught.value)


def test_line_numbers_allow_for_line_breaks_in_fields(write):
    lines = [f"{LINES[0]},note", *(f'{line},"note\n{i}"' for i, line in enumerate(LINES[1:])), "x,2,3,east,4,last"]
    with pytest.raises(stepsel.DataError, match="line 62, column a"):
        stepsel.fit(write("\n".join(lines)), target="y")


def test_two_stray_quotes_do_not_swallow_the_rows_between(write):
    notes = ["note", *(f"n{i}" for i in range(30))]
    notes[5], notes[9] = '"6 inch', '12"'
    with pytest.raises(stepsel.DataError, match="line 6, column note: a quote"):
        stepsel.fit(write("\n".join(map(",".join, zip(LINES, notes, strict=True)))), target="y")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        (LINES[0], "no rows"),
        ("\n".join(LINES[1:]), "line 1: .*--no-header"),
        ("Field trial,,,,\n" + "\n".join(LINES[1:]), "--no-header"),
        (with_line(2, LINES[1] + ",4"), "line 2, column y: the row has 6 fields, but the header on line 1 has 5"),
        (with_line(2, "1,2,3,east"), "line 2, column y: the row has 4 fields"),
        (",x,y\n1,abc,3\n2,4,5\n3,6,8\n4,7,7\n", "line 2, column x: 'abc'"),
        (with_line(1, "a,b,y,group,y"), "line 1, column y: the header repeats 'y'"),
        (TEXT.replace("group", "région").encode("cp1252"), "--encoding"),
        (TEXT.encode("utf-16-le"), "--encoding"),
        ('x,y\n"1,234",1\n"2,345",2\n"3,456",4\n', "line 2, column x: '1,234' could hold"),
        ("x;y\n1.234;1\n2.345;2\n3.456;4\n", "--decimal"),
        (with_line(12, LINES[11] + "\n480,-4,51000,East Total,470"), "line 13: the row is labelled 'East Total'"),
        ("x,y\n$1,1\n$2,2\n€3,4\n", "line 4, column x: this value is in €"),
        (TEXT + "9999,9999,9,Total,9999\n", "line 32: the row is labelled 'Total'"),
        ("x,y\n" + "-,1\n" * 30 + "".join(f"{i},{i}\n" for i in range(20)), "line 2, column x: '-'"),
    ],
)
def test_what_cannot_be_read_safely_is_refused(write, content, message):
    with pytest.raises(stepsel.DataError, match=message):
        stepsel.fit(write(content), target="y")


@pytest.mark.parametrize(
    "content",
    [
        "sep=;\n" + TEXT.replace(",", ";"),
        "Exported,2024-01-01,,,\nRows,30,,,\n" + TEXT,
        "Site,,Soil,,\n" + TEXT,
        "Trial, field 2, Monday, March the 3rd, final\n" + TEXT,
        "\n".join([LINES[0], *(line + "," for line in LINES[1:])]),
        "\n".join([LINES[0] + ",", *LINES[1:]]),
        "\n".join([LINES[0], *(f'"{i}",{line}' for i, line in enumerate(LINES[1:], 1))]),  # R's write.table
        TEXT + "1375.76,-0.43,149117.7,,1302.2\n",
        TEXT + "45.86,-0.01,4970.6,Average,43.41\n",
        TEXT + "1375.76,-0.43,149117.7,Total,1302.2\n,,,,\n,,,Source: a survey,\n",
        TEXT + "1375.76,-0.43,149117.7,Sum,1302.2\n45.86,-0.01,4970.6,Mean,43.41\n8.1,2.2,2400,SD,8.5\n",
        "\n".join([LINES[0], "1375.76,-0.43,149117.7,Total,1302.2", *LINES[1:]]),
        TEXT + "1375.76,-0.43,149117.7,All,1302.2\n45.86,-0.01,4970.6,Mean,43.41\n",
        TEXT + "1375.76,-0.01,149117.7,All sites,1302.2\n",
        "\n".join([LINES[0], "1375.76,-0.43,149117.7,Nation,1302.2", *LINES[1:]]),
        TEXT + "46,0,4971,Mean,43\n",
        TEXT.rstrip() + "\x1a",
        TEXT + "Total,-0.43,149117.7,,1302.2\n",
        TEXT.replace("west", "Average") + "1375.76,-0.43,149117.7,Total,1302.2\n",
        TEXT.replace("west", "None"),
        TEXT.replace("west", "Total"),
        TEXT.replace("west", "côte", 5).replace("west", unicodedata.normalize("NFD", "côte")),
    ],
)
def test_what_has_one_meaning_is_read(write, content):
    assert_is_clean(write(content))


@pytest.mark.parametrize(
    ("cell", "point", "comma"),
    [
        ("1,234", 1234, 1.234),
        ("0,123", None, 0.123),
        ("1,234.5", 1234.5, None),
        ("1.234.567", None, 1234567),
        ("1\u202f234,5 €", None, 1234.5),
        ("1'234.5", 1234.5, None),
        ("12,34,567", 1234567, None),
        ("($1,200.00)", -1200, None),
        ("4.59-", -4.59, None),
        ("-$5", -5, -5),
        ("５８.１％", 58.1, None),
        ("1.234E+03", 1234, None),
    ],
)
def test_numbers_as_people_write_them(cell, point, comma):
    assert [None if np.isnan(value) else value for value in numeral(cell)[:2]] == [point, comma]


@pytest.mark.parametrize("cell", ["50-", "1-2", "--1", "(1", "1,23,4", "10²", "1_000", "01.02.2024", "$", "12 kg"])
def test_what_is_not_a_number(cell):
    assert numeral(cell) is None


def test_evidence_in_the_last_block_counts_for_the_whole_file(write):
    rows = [f"{i % 7 + 1}.000;{'ab'[i % 2]};;{i % 5}" for i in range(3000)]
    with small_blocks(500):
        found = stepsel.describe(write("\n".join(["x;g;late;y", *rows, "0,5;c;word;1"]))).report
    x, g, late, _ = found["columns"]
    assert (x["max"], x["min"], g["levels"]["c"], late["levels"]) == (7000, 0.5, 1, {"word": 1})


def test_only_columns_in_use_decide_the_decimal_mark(write):
    def largest(text, **options):
        return stepsel.describe(write(text), **options).columns["max"].tolist()[0]

    assert largest('x,tags\n7.801,"1,2"\n5.250,\n', exclude="tags") == 7.801
    assert largest('x,tags\n7.801,"1,2"\n' + "5.250,\n" * 9) == 7.801
    assert largest("x;code\n5,5;1.10\n7;1.20\n8;1.30\n", exclude="code") == 8
    assert largest('x,people\n"5,326","9,704,546"\n"5,309","9,662,041"\n', exclude="people") == 5326
    with pytest.raises(stepsel.DataError, match="--decimal"):
        largest("x;section\n78,100;1.1\n79,200;1.2\n", exclude="section")
    with pytest.raises(stepsel.UsageError, match="one number or two"):
        largest("x;y\n-99,9;1\n9;2\n", na_values="-99,9")
    assert stepsel.describe(write("x;y\n-99,9;1\n9;2\n"), na_values="-99.9").columns["min"][0] == 9


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        (",g,y\nr0,north,NA\nr1,south,2\nr2,north,3\nr3,south,5\n", ["column 1", "g", "y"], 4),
        (",g\nalpha,north\nbeta,south\n", ["column 1", "g"], 2),
        ("Sales report, March\n\nb,y\n1,2\n3,4\n5,7\n", ["b", "y"], 3),
        ('"a" "b"\n"1947" 1 2\n"1951" 3 4\n"1949" 5 7\n', ["column 1", "a", "b"], 3),
        ('"";"1940";"1945"\n"food";22,2;44,5\n"rent";10,5;15,5\n', ["column 1", "1940", "1945"], 2),
        ("order;response\n2,4-D;cancer\n2,4-D;none\n2,4-D;none\n", ["order", "response"], 3),
        ("statement\nCosts too much\nIs worth it\nIs worth it\n", ["statement"], 3),
        ("b\n10,5\n9,25\n", ["b"], 2),
        ("b\n5 €\n1 500 €\n7 €\n", ["b"], 3),
    ],
)
def test_the_header_of_a_narrow_table(write, text, names, rows):
    found = stepsel.describe(write(text))
    assert (found.columns.column.tolist(), found.report["data"]["rows_read"]) == (names, rows)


def test_missing_marks_can_be_added_and_taken_away(write):
    path = write(
        "x,y\n"
        + "".join(f"{cell},1\n" for cell in [*"12345678", "", "nA", "n/a", "NULL", ".", "?", "#DIV/0!", "-999.0"])
    )
    assert stepsel.describe(path).report["columns"][0]["missing"] == 7
    x = stepsel.describe(path, na_values="-999", not_missing="?,null").report["columns"][0]
    assert (x["missing"], x["bad"], x["min"]) == (6, 2, 1)


def test_describe_reports_bad_cells_and_excluded_columns_are_not_checked(write):
    path = write(with_line(9, "1,2,oops,east,4"))
    assert "line 9, column c" in stepsel.describe(path).notes.message[0]
    assert "'East' as 'east'" in stepsel.describe(write(with_line(9, "1,2,3,East,4"), "case.csv")).notes.message[0]
    assert stepsel.fit(path, target="y", exclude="c").report["data"]["rows_used"] == 30


def test_options_settle_what_detection_cannot(write):
    assert stepsel.describe(write("x;y\n1.234;1\n2.345;2\n"), decimal=",").columns["max"][0] == 2345
    assert stepsel.describe(write("1,2\n3,4\n"), no_header=True).columns["mean"].tolist() == [2, 3]
    assert stepsel.describe(write("title\n1,2\n3,4\n"), skip_rows=1).columns.column.tolist() == ["1", "2"]
    assert stepsel.describe(write("land,2019,2020\nA,1,2\nB,3,4\n")).columns.column.tolist() == ["land", "2019", "2020"]
    assert_is_clean(write(TEXT.replace(",", "~").encode("utf-16")), sep="~", encoding="utf-16")


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("data.csv", content)
    return buffer.getvalue()


PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zip": zipped}
PACKERS["zst"] = lambda content: pa.compress(content, "zstd", asbytes=True)


@pytest.mark.parametrize("extension", PACKERS)
def test_compressed_files(write, extension):
    packed = PACKERS[extension](TEXT.encode())
    assert_is_clean(write(packed, f"data.csv.{extension.upper()}"))
    with pytest.raises(stepsel.DataError, match="damaged or cut short"):
        stepsel.describe(write(packed[:-30], f"cut.csv.{extension}"))


def test_standard_input(report):
    assert report("fit", "-", "-t", "y", input=TEXT)["model"]["fit"]["sse"] == approx(SSE)


def test_limits_on_size(write):
    with pytest.raises(stepsel.DataError, match="line 32: this row is over"):
        stepsel.describe(write(TEXT + "1" * (17 << 20)))
    with pytest.raises(stepsel.DataError, match="line 152: this row is over"):
        stepsel.describe(write("\n".join([*LINES, *LINES[1:] * 4, '"', *LINES[1:] * 30_000])))
    long_note = io.StringIO()
    csv.writer(long_note).writerows([[*line.split(","), f"{i}\n" + "z" * 200_000] for i, line in enumerate(LINES)][:3])
    assert stepsel.describe(write(long_note.getvalue())).report["data"]["rows_read"] == 2


def test_a_url_is_not_fetched():
    with pytest.raises(stepsel.DataError, match="local files"):
        stepsel.describe("https://example.invalid/data.csv")
