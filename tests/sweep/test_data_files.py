"""However a table was saved, it gives the same arrays or a message that names the cause."""

import gzip
import re
import unicodedata
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sweep.errors import SweepError
from sweep.experiment.data.files import read_dataset

NAMES = ["Länge", "body mass", "count"]
X = np.random.default_rng(0).normal([0, 5000, 4000], [1, 900, 900], (120, 3))
X[:, 2] = X[:, 2].round()
CLASSES = ("=1+1", "a, b", "Größe")
LABELS = np.arange(120) % 3
FRAME = pd.DataFrame(X, columns=NAMES).astype({"count": int}).assign(kind=np.array(CLASSES)[LABELS])
CSV = FRAME.to_csv(index=False, lineterminator="\n")
GERMAN = FRAME.to_csv(index=False, lineterminator="\n", sep=";", decimal=",")
GROUPED = FRAME.assign(**{name: FRAME[name].map("{:,}".format) for name in NAMES})


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        """``content`` is text, bytes, or a function that writes to a path."""
        path = tmp_path / name
        if callable(content):
            content(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_dataset(path, **options)

    return read


def assert_clean(data):
    assert data.X.tobytes() == X.tobytes()
    assert data.X.flags.c_contiguous
    assert (data.labels.tolist(), data.class_names, data.n_clusters) == (LABELS.tolist(), CLASSES, 3)


def workbook(**sheets):
    def write(path):
        with pd.ExcelWriter(path) as writer:
            for name, rows in sheets.items():
                pd.DataFrame(map(pd.Series, rows)).to_excel(
                    writer, sheet_name=name, header=False, index=False
                )

    return write


SAVINGS = {
    "plain": CSV,
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "bars": FRAME.to_csv(index=False, sep="|"),
    "spaces": FRAME.to_csv(index=False, sep=" "),
    "semicolons": FRAME.to_csv(index=False, sep=";"),
    "decimal commas": GERMAN,
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "thousands": GROUPED.to_csv(index=False),
    "German thousands": GROUPED.to_csv(index=False, sep=";")
    .translate(str.maketrans(",.", ".,"))
    .replace("a. b", "a, b"),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "Windows": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "space before quotes": CSV.replace(",", ", ").replace("a,  b", "a, b"),
    "UTF-16": CSV.encode("utf-16"),
    "Mac Roman": CSV.encode("mac-roman"),
    "old Mac": CSV.replace("\n", "\r"),
    "title": "Survey, second wave\nYear,2024\n\n" + CSV,
    "padded title": "Survey;;;\n;;;\n" + GERMAN + ";;;\n",
    "title of two lines": '"Survey\nof 2024"\n' + CSV,
    "separator hint": "sep=;\n" + GERMAN,
    "blank rows": "\n" + CSV.replace("\n", "\n\n  \n"),
    "blank columns": "".join(f";{line};\n" for line in GERMAN.splitlines()),
    "stray spaces": GERMAN.replace(";", " ; ").replace("\n", " \n"),
    "capitals": CSV.replace("kind", " KIND "),
    "minus signs": CSV.replace("\n-", "\n−"),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_each_saving_as_text_gives_the_same_bits(read, saving):
    data = read(SAVINGS[saving], label="kind")
    assert_clean(data)
    assert data.feature_names == tuple(NAMES)


def test_columns_without_a_header_are_numbered(read):
    assert_clean(read(FRAME.to_csv(index=False, header=False), label="x4"))
    assert read(lambda path: np.savetxt(path, X), "data.txt").X.tobytes() == X.tobytes()


@pytest.mark.parametrize("delimiter", " ,")
def test_numpys_commented_header_names_the_right_columns(read, delimiter):
    data = read(lambda path: np.savetxt(path, X, delimiter=delimiter, header=delimiter.join("abc")))
    assert (data.feature_names, data.X.tobytes()) == (("a", "b", "c"), X.tobytes())


def test_pandas_default_names_are_not_a_point(read):
    assert read(pd.DataFrame(X).to_csv(index=False)).X.tobytes() == X.tobytes()


def test_parquet_and_numpy_give_the_same_bits(read):
    assert_clean(read(FRAME.to_parquet, "data.parquet", label="kind"))
    assert_clean(read(FRAME.astype({"kind": "category"}).set_index("kind").to_parquet, "a.pq", label="kind"))
    kinds = np.array(CLASSES)[LABELS]
    assert_clean(read(lambda path: np.savez(path, X=X, y=kinds), "data.npz", label="y"))
    assert_clean(read(lambda path: np.save(path, np.rec.fromarrays([*X.T, kinds])), "data.npy", label="f3"))
    swapped = np.asfortranarray(X.astype(">f8"))
    assert read(lambda path: np.save(path, swapped), "data.npy").X.tobytes() == X.tobytes()


def test_a_sheet_with_a_title_a_margin_and_numbers_as_text_is_read(read):
    rows = [[None, "Survey"], [], [None, "a", "b", "kind"], [None, 1.234, "7", 2], [], [None, " 0.5", 8, 10]]
    data = read(workbook(blank=[], data=[*rows, [None, 3, 1, 2]]), "data.xlsx", label="kind")
    assert data.X.tolist() == [[1.234, 7], [0.5, 8], [3, 1]]
    assert (data.feature_names, data.class_names) == (("a", "b"), ("2", "10"))


def test_one_of_several_sheets_must_be_chosen(read):
    book = workbook(first=[["a"], [1.5]], second=[["a"], [2.5], ["?"], [True]], third=[["a"], [3.5]])
    assert read(book, "data.xlsx", sheet="third").X.tolist() == [[3.5]]
    for sheet, message in [(None, "Set sheet"), ("thrid", "Did you mean 'third'"), ("second", "row 4")]:
        with pytest.raises(SweepError, match=message):
            read(book, "data.xlsx", sheet=sheet)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    arrays(float, st.tuples(st.integers(1, 8), st.just(2)), elements=st.floats(-1e100, 1e100)),
    st.sampled_from([(",", "."), (",", ","), (";", ","), (";", "."), ("\t", ","), ("\t", "."), (" ", ".")]),
)
def test_any_numbers_come_back_exactly(tmp_path_factory, values, dialect):
    path = tmp_path_factory.mktemp("numbers") / "data.csv"
    pd.DataFrame(values, columns=["a", "b"]).to_csv(path, index=False, sep=dialect[0], decimal=dialect[1])
    np.testing.assert_array_equal(read_dataset(path, columns=["a", "b"]).X, values)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("id,a,note,b\n1,2,x,3\n", {"columns": ["B", "id"]}, [[3, 1]]),
        ("id,a,note,b\n1,2,x,3\n", {"ignore": ["id", "Note"]}, [[2, 3]]),
        ("a,b\n1,2\nNA,3\n4,\n5,6\n", {"missing": "drop"}, [[1, 2], [5, 6]]),
        ("a,b\n1,2\n3,\n", {"columns": ["a"]}, [[1], [3]]),
        ("a;b\n1.234;5\n", {"decimal": ","}, [[1234, 5]]),
        ("a;b\n1.234;5\n", {"decimal": "."}, [[1.234, 5]]),
        ("a;b\n1.234;5,5\n", {}, [[1234, 5.5]]),
        ("a;b\n1 234,5;5\n", {}, [[1234.5, 5]]),
        ("a;b\n" + "1;2\n" * 200 + "1,5;2\n", {}, [[1, 2]] * 200 + [[1.5, 2]]),
        ("a\n1,5\n", {"separator": ";"}, [[1.5]]),
        ("body mass\n1.5\n", {}, [[1.5]]),
        ("Title\n400,410\n1,2\n", {"header": True}, [[1, 2]]),
        ("a,b\ncm,kg\n1,2\n", {"skip": 2, "header": False}, [[1, 2]]),
        ("Длина,b\n1,2\n".encode("cp1251"), {"encoding": "cp1251", "columns": ["длина"]}, [[1]]),
    ],
)
def test_content_and_options_settle_what_is_read(read, text, options, expected):
    assert read(text, **options).X.tolist() == expected


def test_a_gap_far_down_a_long_file_changes_no_other_value(read):
    data = read("a;b\n0,5;0\n" + "1,234;2\n" * 300_000 + "NA;2\n", missing="drop")
    assert np.unique(data.X[:, 0]).tolist() == [0.5, 1.234]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["é", "ÄÖÜ", "5 µm²"])
def test_a_long_file_keeps_letters_that_first_appear_far_down(read, encoding, name):
    text = "a,k\n" + "1.5,x\n" * 15_000 + f"2,{name}\n" * 20_000
    assert set(read(text.encode(encoding), label="k").class_names) == {"x", name}


def test_a_class_whose_rows_are_all_dropped_is_gone(read):
    data = read("a,k\n5,x\n,y\n3,z\n4,z\n9,NA\n", label="k", missing="drop")
    assert (data.class_names, data.labels.tolist()) == (("x", "z"), [0, 1, 1])


@pytest.mark.parametrize(
    ("encoding", "names", "classes"),
    [
        ("cp1250", ("délka", "šířka"), ("červená", "žlutá")),
        ("cp1250", ("długość", "b"), ("Kraków", "Łódź")),
        ("mac-roman", ("durée", "b"), ("hiver", "été")),
        ("cp1252", ("sépale", "espèce"), ("x", "y")),
        ("cp1252", ("año", "m²"), ("x", "y")),
        ("utf-32", ("Länge", "b"), ("x", "y")),
    ],
)
def test_letters_are_kept_in_each_encoding(read, encoding, names, classes):
    text = "{};{};k\n".format(*names) + "1,5;2;{}\n7,5;3;{}\n".format(*classes) * 30
    data = read(text.encode(encoding), label="k")
    assert (data.feature_names, data.class_names) == (names, classes)


def test_a_gzipped_file_an_ods_sheet_and_a_frame_give_the_same(read):
    assert_clean(read(gzip.compress(GERMAN.encode()), "data.csv.gz", label="kind"))
    assert_clean(read_dataset(FRAME.convert_dtypes().set_axis(["r"] * 120), label="kind"))
    sheet = read(lambda path: FRAME.iloc[:9, :3].to_excel(path, index=False), "data.ods")
    np.testing.assert_allclose(sheet.X, X[:9], rtol=1e-14)


def test_a_formatted_empty_cell_and_a_failed_formula_do_not_stop_a_workbook(read):
    book = openpyxl.Workbook()
    for row in [["a", "b"], [1.5, 2], ["#DIV/0!", 3], [4.5, 1]]:
        book.active.append(row)
    book.active["XFD1"].font = openpyxl.styles.Font(bold=True)
    assert read(book.save, "data.xlsx", missing="drop").X.tolist() == [[1.5, 2], [4.5, 1]]
    assert read("a,b\n1.5,2\n#DIV/0!,3\n", missing="drop").X.tolist() == [[1.5, 2]]


def test_parquet_decimals_are_numbers(read):
    frame = pd.DataFrame({"a": [Decimal("1.234"), None, Decimal("-2.500")], "b": [1.0, 7.0, 2.0]})
    assert read(frame.to_parquet, "data.parquet", missing="drop").X.tolist() == [[1.234, 1], [-2.5, 2]]


def test_a_class_is_one_however_its_accents_are_composed(read):
    data = read(f"a,k\n1.5,Adélie\n2,{unicodedata.normalize('NFD', 'Adélie')}\n0,x\n", label="k")
    assert (data.class_names, data.labels.tolist()) == (("Adélie", "x"), [0, 0, 1])


@pytest.mark.parametrize(
    ("noise", "labels", "names"),
    [
        ((), [0, 1, -1, 2, 1], ("0", "2", "Junk")),
        (0, [-1, 0, -1, 1, 0], ("2", "Junk")),
        (["0.0", "junk"], [-1, 0, -1, -1, 0], ("2",)),
    ],
)
def test_noise_and_minus_one_are_known_outliers_and_no_class(read, noise, labels, names):
    data = read("a,k\n.5,0\n3,2\n1,-1\n7,Junk\n2,2\n", label="k", noise=noise)
    assert (data.labels.tolist(), data.class_names, data.n_clusters) == (labels, names, len(names))


def test_minus_one_and_one_alone_are_two_classes(read):
    text = "a,k\n.5,1\n3,-1\n1,-1\n"
    assert read(text, label="k").labels.tolist() == [1, 0, 0]
    assert read(text, label="k", noise=-1).labels.tolist() == [0, -1, -1]


def test_rows_draws_the_same_rows_each_time_and_keeps_a_rare_class(read):
    text = CSV + "1.5,2,3,rare\n"
    data = read(text, label="kind", rows=10)
    assert len(data.X) == 10 and set(data.labels) == {0, 1, 2, 3}
    np.testing.assert_array_equal(data.X, read(text, label="kind").X[data.row_numbers - 2])
    np.testing.assert_array_equal(data.X, read(text, label="kind", rows=10).X)
    assert len(read(text, label="kind", rows=1000).X) == 121


LONG = "a,b\n" + "1.5,2\n" * 150


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("Title\n\na,b\n1,2\n\n3,\n", {}, "row 6, column 'b' has no value (1 of 2 rows"),
        ("1.5,\n3,4\n5,1\n", {}, "row 1, column 'x2' has no value"),
        ("a,k\n1,x\n7,NA\n3,x\n", {"label": "k"}, "row 3, column 'k' has no value"),
        ("a,b\n1,\n2,\n", {}, "column 'b' is empty"),
        (CSV, {}, "column 'kind' holds text, such as '=1+1' in row 2. Set label"),
        (LONG + "1.5,12%\n", {}, "row 152, column 'b' holds '12%', which is not a number"),
        (LONG + "inf,2\n", {}, "row 152, column 'a' holds inf"),
        (LONG + "1,5,2\n", {}, "too many cells"),
        (LONG + '"1,2\n', {}, "unclosed quote"),
        ("a,b\n1,2\n1,5,2\n", {"columns": ["a", "b"]}, "row 3 has more cells than the header's 2"),
        ('a,k\n1,"x\n2,y"\n7,x\n4,x\n', {"label": "k"}, "row 2, column 'k' holds a line break"),
        ("a,b\ncm,kg\n1,2\n3,4\n", {}, "row 2, column 'a' holds 'cm'"),
        (FRAME.to_csv(), {"label": "kind"}, "column 'x1' looks like a row number"),
        (FRAME.sample(frac=1, random_state=0).to_csv(), {"label": "kind"}, "looks like a row number"),
        (FRAME[FRAME["Länge"] > 0].to_csv(), {"label": "kind"}, "looks like a row number"),
        ("Patient ID,a\n17,1.5\n4,2\n99,3\n", {}, "'Patient ID' looks like a row number"),
        (CSV + "1,2,3,Total\n", {"label": "kind"}, "row 122 looks like a summary"),
        (LONG + "225,300\n", {}, "row 152 looks like a summary"),
        ("a;b\n1.234;5\n", {}, "row 2, column 'a' holds '1.234', whose mark may be"),
        ('a,b\n"1,234",5\n', {}, "may be for decimals or for thousands"),
        ("a;b\n1,5;2,5\n1.5;2\n", {}, "row 3, column 'a' holds '1.5', but the decimal mark"),
        ("400,410,420\n.1,.5,.2\n.3,.1,.4\n", {}, "row 1 (400, 410, 420) may be column names or data"),
        ("2019,2023\n1,5\n3,1\n", {}, "Set header"),
        ("0,1\n-.5,2\n3,.1\n", {}, "Set header"),
        ("7,3,kind\n" + "1,9,x\n9,1,y\n" * 3, {"label": "x3"}, "Set header"),
        ("5.1,oops,3\n1,2,3\n4,5,1\n", {}, "Set header"),
        ("a,a\n1,2\n", {}, "two columns are named 'a'"),
        ("a,k\n1,x\n5,X\n", {"label": "k"}, "differ only in case"),
        (CSV + "1,2,3,Größe.\n", {"label": "kind"}, "row 122, column 'kind' holds 'Größe.', which no other"),
        (FRAME.to_csv(index_label=False), {"label": "kind"}, "row names too"),
        (CSV, {"label": "knd"}, "no column 'knd'. Did you mean 'kind'?"),
        (CSV, {"label": "Länge", "ignore": ["kind"]}, "differs in every row"),
        (CSV, {"label": "kind", "columns": ["kind"]}, "is the label"),
        (CSV, {"columns": ["count", "Count"]}, "lists 'count' twice"),
        (CSV, {"columns": "count"}, "columns must be a list of column names"),
        (CSV, {"columns": ["count"], "ignore": ["kind"]}, "not both"),
        (CSV, {"label": "kind", "n_clusters": 2}, "3 classes"),
        (CSV, {"label": "kind", "noise": "junk"}, "noise is 'junk', which is no row's class"),
        (LONG, {"noise": 0}, "Set label too"),
        (CSV, {"sheet": "first"}, "sheet does not apply to text files"),
        (CSV.encode("cp1252"), {"encoding": "utf-8"}, "not text in utf-8"),
        (CSV, {"encoding": "latin-99"}, "unknown encoding"),
        (b"PK\3\4\0\0", {}, "it is not text"),
        ("", {}, "no rows of data"),
        ("a,b\n", {}, "no rows of data"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_nothing_doubtful_is_used_or_dropped_silently(read, text, options, message):
    with pytest.raises(SweepError, match=f"data.csv: .*{re.escape(message)}|^{re.escape(message)}"):
        read(text, **options)


@pytest.mark.parametrize("name", ["data.xlsx", "data.parquet", "data.npy", "data.npz"])
def test_a_file_that_is_not_what_its_name_says_is_refused(read, name):
    with pytest.raises(SweepError, match="cannot be read as"):
        read(CSV, name)


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(SweepError, match="no such file"):
        read_dataset(tmp_path / "absent.csv")
    with pytest.raises(SweepError, match="not a file"):
        read_dataset(tmp_path)


def test_pickled_arrays_are_never_loaded(read):
    objects = np.array([[1, 2], [3, 4]], dtype=object)
    for name, save in [("data.npy", np.save), ("data.npz", np.savez)]:
        with pytest.raises(SweepError, match=r"[Oo]bject"):
            read(lambda path, save=save: save(path, objects), name)


def test_files_past_the_limits_are_refused_before_they_are_parsed(read):
    def sparse(path):
        with path.open("wb") as file:
            file.truncate(600_000_000)

    with pytest.raises(SweepError, match="600 MB, and the limit is 500 MB"):
        read(sparse)
    with pytest.raises(SweepError, match="50,000,000 cells"):
        read("1," * 5000 + "\n" * 20_000)
    with pytest.raises(SweepError, match="50,000,000 cells"):
        read(lambda path: np.lib.format.open_memmap(path, "w+", np.int8, (6_000_000, 10)), "data.npy")
