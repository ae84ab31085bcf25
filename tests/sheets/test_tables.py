import csv
import gzip
import io
import pickle
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from epibridge import InputError, SheetOptions, write_table
from epibridge.io.tables import text as table_text
from epibridge.io.tables.manifests import Manifest
from epibridge.io.tables.read import read_table

ROWS = [["sample", "age", "site"], ["007", "41.5", "São Paulo, SP"], ["P-2", "", "Köln"], ["x y", "7", 'the "old" lab']]
reusing_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def assert_clean(table):
    assert table.columns == ROWS[0]
    assert table.typed("sample") == ["007", "P-2", "x y"]
    assert_array_equal(table.numbers("AGE"), [41.5, np.nan, 7])
    assert table.typed("site") == [row[2] for row in ROWS[1:]]


@settings(reusing_files, max_examples=150)
@given(
    separator=st.sampled_from(",;\t| "),
    comma=st.booleans(),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from(
        [[], [["Cohort A"]], [["Cohort A", "", ""], []], [["Exported:", "2024-01-31"]], [["# wave 2"]]]
    ),
    flags=st.sets(st.sampled_from(["bom", "gzip", "blank", "padded", "trailing"])),
)
def test_every_spelling_gives_the_clean_table(saved, separator, comma, quoting, ending, title, flags):
    rows = [[cell.replace(".", "," if comma else ".") or "NA" for cell in row] for row in ROWS]
    if "padded" in flags:
        rows = [[f"{cell} " for cell in row] for row in rows]
    if "trailing" in flags:
        rows = [[*row, ""] for row in rows]
    if "blank" in flags:
        rows = [*rows[:2], [], *rows[2:], ["", "", ""]]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending).writerows(
        [[cell for cell in row if cell or separator != " "] for row in title + rows]
    )
    data = text.getvalue().encode("utf-8-sig" if "bom" in flags else "utf-8")
    assert_clean(read_table(saved(gzip.compress(data) if "gzip" in flags else data)))


@pytest.mark.parametrize(
    "text",
    [
        '"","age"\n"A",41.5\n"B",7\n',
        '"age"\n"A" 41.5\n"B" 7\n',
        '"age" "sex"\n"A" 41.5 "F"\n"B" 7 "M"\n',
        "age\tsex\nA\t41.5\tF\nB\t7\tM\n",
        '"";"age"\n"A";41,5\n"B";7\n',
        "id   age\nA    41,5\nB    7\n",
        "sep=;\nid;age\nA;41,5\nB;7\n",
        "Cohort A, wave 2\nid,age,sex\nA,41.5,F\nB,7,M\n",
        "Cohort A\nid,age\nA,41.5\nB,7\n",
        "id,age\nA,41.5,\nB,7,\n",
        "^.id*$,age,*\nA,41.5,1\nB,7,2\n",
        "id,age,x,x\nA,41.5,1,2\n# checked\nB,7,1,2\n",
    ],
)
def test_headers_and_titles(saved, text):
    table = read_table(saved(text))
    assert table.typed(table.columns[0]) == ["A", "B"]
    assert_array_equal(table.numbers("age"), [41.5, 7])


def test_ids_with_a_space_before_a_number_are_not_taken_for_decimal_commas(saved):
    assert read_table(saved("sample id,age\nP 1,40\nP 2,41\n")).typed("sample id") == ["P 1", "P 2"]


def test_one_column_keeps_its_spaces_and_its_first_line(saved):
    assert read_table(saved("cg1\ncg2\ncg3\n")).typed("cg1") == ["cg2", "cg3"]
    assert read_table(saved("sample\nP 1\nP 2\nP\n")).typed("sample") == ["P 1", "P 2", "P"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("id,age,sex\nA,41,F\nB,7,M\nC,4", "line 4 has 2 fields"),
        ("id,age\nA,41\nB,7,5\nC,4\n", "line 3 has 3 fields"),
        ('id,age\nA,41\nB,"7\nC,4\n', "line 3 opens a quote"),
        ("id,age,age\nA,41,42\n", "repeats the column age"),
        (b"id,age\nZo\x81,41\n", "--sheet-encoding"),
        ("id,age\nA,41\n".encode("utf-16-le"), "--sheet-encoding"),
        (gzip.compress(b"id,age\nA,41\n", mtime=0)[:-9], "cut off"),
        (pickle.dumps({"age": [1]}), "pickle"),
        (b"PAR1\x15\x04\x15\x00 and no more", "damaged"),
        ("id,age\nA,1_0\n", "'1_0'"),
        ("id;age\nA;41,5\nB;7.25\n", "mixes decimal"),
        ('id,age\nA,"1,234"\n', "--sheet-decimal"),
        ("id;age\nA;1.234\n", "--sheet-decimal"),
    ],
)
def test_refusals(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(content)).numbers("age")


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("x;y\n1.234;0,5\n", {}, 1234),
        ("x;y\n1,234;0,5\n", {}, 1.234),
        ("x;y\n1.234;0.5\n", {}, 1.234),
        ("x,y\n1.234,a\n", {}, 1.234),
        ("x;y\n1.234,5;a\n", {}, 1234.5),
        ('x,y\n"1,234,567.5",a\n', {}, 1234567.5),
        ('x,y\n"1,234",a\n', {"sheet_decimal": "comma"}, 1.234),
        ("x;y\n−1,5e-3;a\n", {}, -0.0015),
        ("x,y\n.,a\n", {}, np.nan),
        ("x,y\n2,Zoë\n".encode("utf-16"), {"sheet_encoding": "utf-16"}, 2),
    ],
)
def test_numbers(saved, text, options, expected):
    assert_array_equal(read_table(saved(text), options=SheetOptions(**options)).numbers("x"), [expected])


def test_cells_that_look_alike_are_one_group(saved):
    assert set(read_table(saved("id,site\na,São Paulo\nb,Sa\u0303o\u00a0Paulo\n")).words("site")) == {"São Paulo"}


def test_a_manifest_ends_at_its_controls(saved):
    text = "Illumina, Inc.\n[Heading]\n[Assay],,\nIlmnID,CHR,MAPINFO\ncg1,1,10\ncg2,X,20\n[Controls],,\n1,STAINING\n"
    assert read_table(saved(text)).typed("chr") == ["1", "X"]


def test_a_doubtful_number_is_not_passed_off_as_a_category(saved):
    table = read_table(saved("x;y\n1,234;None\n"))
    assert not table.is_numeric("y") and table.words("y") == ["None"]
    with pytest.raises(InputError):
        table.is_numeric("x")


@pytest.mark.parametrize("extension", ["csv", "tsv.gz", "parquet", "xlsx", "rds"])
def test_results_come_back_as_input(tmp_path, extension):
    p = [1.234567890123e-12, np.nan, 1 / 4]
    result = pd.DataFrame({"sample": ["007", "=1+1", "é"], "p": p, "k": [1, 2, 3], "note": ["a", None, "b"]})
    write_table(result, tmp_path / f"result.{extension}")
    table = read_table(tmp_path / f"result.{extension}")
    assert table.columns == list(result)
    assert table.typed("sample") == ["007", "=1+1", "é"]
    assert table.typed("k") == ["1", "2", "3"]
    assert table.words("note") == ["a", None, "b"]
    assert_array_equal(table.numbers("p"), p)


def test_frames_are_left_unchanged_and_keep_whole_numbers_whole():
    frame = pd.DataFrame({"code": [1.0, np.nan], "n": pd.array([None, 2], "Int64"), "g": pd.Categorical(["a", None])})
    frame.index = pd.Index([200100010001, 7], name="chip")
    table = read_table(frame)
    table.numbers("code")[0] = 5
    assert frame["code"].iloc[0] == 1
    assert table.cells.to_numpy().tolist() == [["200100010001", "1", "", "a"], ["7", "", "2", ""]]
    assert table.text("g").isna().tolist() == [False, True]
    assert read_table(pl.DataFrame({"a": [True], "b": [[1]]})).cells.to_dict("list") == {"a": ["true"]}


def test_workbook(tmp_path, notes):
    with xlsxwriter.Workbook(tmp_path / "s.xlsx") as book:
        book.add_worksheet("empty")
        sheet = book.add_worksheet("samples")
        sheet.write(1, 1, "Cohort A")
        for at, row in enumerate(ROWS):
            sheet.write_row(3 + at, 1, [row[0], float(row[1]) if at and row[1] else row[1], row[2]])
        book.add_worksheet("chips").write_column(0, 0, ["barcode", 200100010001])
    assert_clean(read_table(tmp_path / "s.xlsx"))
    assert "read the worksheet samples" in notes()
    assert read_table(tmp_path / "s.xlsx", options=SheetOptions(worksheet="chips")).typed("barcode") == ["200100010001"]
    with pytest.raises(InputError, match="It has empty, samples, chips"):
        read_table(tmp_path / "s.xlsx", options=SheetOptions(worksheet="other"))
    (tmp_path / "cut.xlsx").write_bytes((tmp_path / "s.xlsx").read_bytes()[:900])
    with pytest.raises(InputError, match="cut-off"):
        read_table(tmp_path / "cut.xlsx")


def test_limits(saved, tmp_path):
    with pytest.raises(InputError, match="limit"):
        read_table(saved(gzip.compress(b"a,b\n" * 1_000_000)), most_bytes=1 << 20)
    with pytest.raises(InputError, match="limit"):
        read_table(saved("a" * (9 << 20)))
    with pytest.raises(InputError, match="more columns"):
        read_table(saved("a," * 60_000))
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " " * (2 << 20))
    with pytest.raises(InputError, match="limit"):
        read_table(tmp_path / "big.xlsx", most_bytes=1 << 20)
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        for at in range(5000):
            sheet.write(at, at, "x")
    with pytest.raises(InputError, match="too far"):
        read_table(tmp_path / "far.xlsx")


CELLS = st.sampled_from(
    ["a", "1", "", " b", '"x,y"', '"', 'a"b', '"a""b"', '""', "#", ' "x,y"', '"x\ny"', "[Controls]"]
)


@settings(reusing_files, max_examples=500)
@given(
    rows=st.lists(st.lists(CELLS, min_size=4, max_size=4) | st.lists(CELLS, max_size=5), max_size=4),
    separator=st.sampled_from(", "),
    columns=st.sampled_from([None, ["y"], []]),
    block=st.sampled_from([30, 1 << 20]),
)
def test_the_reader_of_large_tables_agrees_with_the_plain_one(saved, rows, separator, columns, block):
    text = "id,n,x,y\n" + "s,1,2,3\n" * 15 + "".join(",".join(row) + "\n" for row in rows)
    path = saved(text.replace(",", separator))

    def outcome(**changes):
        with pytest.MonkeyPatch.context() as patch:
            # The random rows must lie beyond those that decide the header.
            for name, value in (changes | {"HEAD_ROWS": 10}).items():
                patch.setattr(table_text, name, value)
            try:
                return read_table(path, columns=columns).cells.to_dict("list")
            except InputError as error:
                return str(error)

    assert outcome(BLOCK_BYTES=4 * block) == outcome(regular_columns=lambda *arguments: None)


@pytest.mark.parametrize("extension", ["csv", "tsv.gz", "parquet", "xlsx", "rds", None])
def test_only_some_columns_are_read(tmp_path, extension):
    source = pd.DataFrame({"id": ["a", "b"], "n": [1, 2], "Gene": ["x", "y"], "Map.Info": [5, 6], "Strand": ["F", "R"]})
    if extension:
        write_table(source, source := tmp_path / f"manifest.{extension}")
    table = read_table(source, columns=["map_info", "absent"])
    assert table.cells.to_dict("list") == {"id": ["a", "b"], "n": ["1", "2"], "Map.Info": ["5", "6"]}
    with pytest.raises(InputError, match="Did you mean Strand"):
        table.typed("Strnd")


def test_a_long_manifest_is_checked_in_the_columns_that_are_not_read(saved):
    lines = ["[Heading]", "[Assay]", "IlmnID,Name,CHR,Gene", *(f"cg{n},cg{n},1,A" for n in range(300_000))]
    whole = saved("\n".join([*lines, "[Controls]", "1,STAINING"]))
    assert len(read_table(whole, most_bytes=100, columns=["chr"])) == 300_000
    lines[250_000] += ",B"
    with pytest.raises(InputError, match="line 250001 has 5 fields"):
        read_table(saved("\n".join(lines)), columns=["chr"])


def test_a_bracketed_label_does_not_end_a_plain_sheet(saved):
    assert read_table(saved("id,age\nA,41\n[Plate 2],\nB,7\n")).typed("id")[-1] == "B"


def test_a_header_with_several_unnamed_columns_is_not_a_title(tmp_path):
    (tmp_path / "t.csv").write_text(",,age,sex,bmi\nA,1,40,F,22\nB,2,50,M,23\nC,3,60,F,24\n")
    assert read_table(tmp_path / "t.csv").numbers("age").tolist() == [40, 50, 60]


def test_a_manifests_ids_are_the_column_that_holds_probes(saved):
    manifest = Manifest(saved('"","CHR","feature"\n"cg00000029_TC21",16,"TSS1500"\n'), ["chr"])
    assert manifest.site_ids() == ["cg00000029"]


def test_a_row_that_starts_like_a_compressed_stream_is_text(saved):
    assert read_table(saved("term,weight\n" + "x^2,0.5\n" * 300)).typed("term") == ["x^2"] * 300


def test_many_columns_of_long_decimals_read_as_their_text_would(tmp_path, monkeypatch):
    monkeypatch.setattr(table_text, "BLOCK_BYTES", 8000)
    values = np.random.default_rng(0).normal(size=(300, 16))
    cells = pd.DataFrame(values).map(repr).add_prefix("c").assign(code="007", share="1.250")
    cells.loc[[5, 250], "c12"], cells.loc[200, "c13"], cells.loc[200, "c14"] = ["NA", ""], " 2.5", "failed"
    values[[5, 250], 12], values[200, 13] = np.nan, 2.5
    cells.to_csv(path := tmp_path / "scores.csv", sep=";", index=False)
    table = read_table(path)
    for column in (0, 12, 13, 15):
        assert_array_equal(table.numbers(f"c{column}"), values[:, column])
    assert (table.typed("code")[0], table.numbers("share")[0], table.typed("c12")[250]) == ("007", 1.25, "")
    with pytest.raises(InputError, match="c14 must hold numbers, but has 'failed'"):
        table.numbers("c14")
