"""Files as people really save them."""

import csv
import gzip
import io
import json
import zipfile

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from cosd_hf import StanceError
from cosd_hf.data import examples, text_files
from cosd_hf.data.columns import ReadOptions
from cosd_hf.data.examples import read_coded
from cosd_hf.data.sources import open_table
from cosd_hf.data.table import Table
from cosd_hf.data.writers import Output

HEADER = ["id", "text", "target", "stance"]
ROWS = [
    ["007", 'Café owners say "no", twice; really', "wind power", "against"],
    ["2", "NA", "wind power", "None"],
    ["3", "Two\nlines, it’s fine", "wind power", "favor"],
    ["4", "null", "zoos", "favor"],
]
EXPECTED = [(row[1].split(), row[2], label) for row, label in zip(ROWS, (1, 2, 0, 0), strict=True)]
DICTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def delimited(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def read(source, **layout):
    return [
        (e.text.split(), " ".join(e.target.lower().split()), e.label)
        for e in read_coded(source, ReadOptions(**layout))[0]
    ]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="posts.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


VARIANTS = {
    "clean": delimited(),
    "semicolons": delimited(delimiter=";"),
    "tabs": delimited(delimiter="\t"),
    "all quoted": delimited(quoting=csv.QUOTE_ALL),
    "bare CR": delimited().replace("\r\n", "\n").replace("\n", "\r").rstrip(),
    **{name: delimited().encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")},
    "title rows": "Comments\nExported 2024, by the lab\n\n" + delimited(),
    "sep line": "sep=;\n" + delimited(delimiter=";"),
    "empty rows": delimited([HEADER, [], ROWS[0], [""] * 4, [" "], *ROWS[1:], []]),
    "trailing separators": delimited([HEADER, *([*row, ""] for row in ROWS)]),
    "case and spaces": delimited(
        [["ID", " Text ", "TARGET", "Stance "], *([*r[:2], f" {r[2].title()}", f"{r[3].upper()} "] for r in ROWS)]
    ),
    "other spellings": delimited().replace("against", "con").replace("None", "neutral").replace("favor", "Favour"),
    "uncoded rows": delimited([HEADER, *ROWS, ["5", "not yet", "zoos", ""], ["6", "nor this", "", ""]]),
    "gzip": gzip.compress(delimited().encode("cp1252")),
    "json lines": "\n\n".join(map(json.dumps, DICTS)),
    "json": json.dumps(DICTS, indent=2).encode("utf-16"),
    "wrapped json": json.dumps({"version": 1, "data": DICTS}),
    "json columns": json.dumps({name: {str(i): row[name] for i, row in enumerate(DICTS)} for name in HEADER}),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_same_rows_however_they_were_saved(saved, variant):
    assert read(saved(VARIANTS[variant])) == EXPECTED


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("cp1252", "José"), ("utf-8", "José 🙂"), ("cp1252", "a naïve plan"), ("cp1252", "Così è però")],
)
def test_an_accent_far_into_the_file(saved, encoding, text):
    content = "text,target,label\n" + "Just plain words in this row,t,pro\n" * 30_000 + f"{text},t,con\n"
    assert read(saved(content.encode(encoding)))[-1][0] == text.split()


@pytest.mark.parametrize("delimiter", ["\t", ","])
def test_stray_quotes_in_an_unquoted_file_lose_no_row(saved, delimiter):
    texts = ['"It opens only', "plain", 'a 5" nail', '"Partly" quoted', '"Opens again']
    texts += ['and closes here"'] if delimiter == "\t" else []
    lines = [["topic", "sentence", "annotation", "set"], *(["zoos", text, "Argument_for", "train"] for text in texts)]
    assert [" ".join(row[0]) for row in read(saved("\n".join(map(delimiter.join, lines))))] == texts


def test_other_scripts_and_one_broken_byte(saved):
    russian = "text,target,label\n" + "Ветряки портят побережье и пугают птиц,t,con\n" * 5
    assert read(saved(russian.encode("cp1251")))[0][0][0] == "Ветряки"
    content = ("text\n" + "it’s a café 🙂\n" * 20).encode() + b"cut \xf0\x9f\n"
    cells = [cells for _, cells in open_table(saved(content), ReadOptions(encoding="utf-8")).records()]
    assert cells[0] == ["it’s a café 🙂"]
    assert "not utf-8" in cells[-1].problem


@pytest.mark.parametrize("text", ["naïve", "a naïve plan", "José", "Größe", "5 €", "ação", "it’s"])
def test_a_short_windows_file_keeps_its_accents(saved, text):
    assert read(saved(f"text,target,label\n{text},t,pro\n".encode("cp1252")))[0][0] == text.split()


def test_quotes_as_r_escapes_them(saved):
    assert read(saved('"text","target","label"\n"Say \\"no\\", twice","t","con"\n'))[0][0] == ["Say", '"no",', "twice"]


def test_one_column_keeps_its_commas(saved):
    table = open_table(saved('text\nYes, please\n"Quoted, and\nlong"\n"Half" quoted, this\n'), ReadOptions())
    assert [cells for _, cells in table.records()] == [["Yes, please"], ["Quoted, and\nlong"], ['"Half" quoted, this']]


def test_a_workbook_with_notes_first_and_a_title(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("About").write(0, 0, "Coded in spring")
        book.add_worksheet("Empty")
        sheet = book.add_worksheet("Data")
        for index, row in enumerate([["Posts"], [], HEADER, *ROWS[:2], [], *ROWS[2:]], 1):
            sheet.write_row(index, 1, row)
    assert read(tmp_path / "a.xlsx") == EXPECTED


def test_two_likely_sheets_need_a_choice(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        for name, row in (("One", ROWS[0]), ("Two", ROWS[1])):
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, HEADER)
            sheet.write_row(1, 0, row)
    with pytest.raises(StanceError, match="--sheet"):
        read(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx", sheet="Two") == EXPECTED[1:2]


def test_parquet_datasets_frames_and_standard_input(tmp_path, monkeypatch):
    pq.write_table(pa.Table.from_pylist(DICTS), tmp_path / "a.parquet")
    dataset = datasets.Dataset.from_list(DICTS).class_encode_column("stance")
    datasets.DatasetDict(train=dataset.select([0, 1]), test=dataset.select([2, 3])).save_to_disk(tmp_path / "saved")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(delimited().encode("utf-16"))))
    frame = datasets.Dataset.from_list(DICTS).to_pandas()
    streamed = datasets.Dataset.from_list(DICTS).to_iterable_dataset()
    for source in (tmp_path / "a.parquet", dataset, tmp_path / "saved", DICTS, frame, streamed, "-"):
        assert read(source) == EXPECTED
    assert [each.split for each in read_coded(tmp_path / "saved", ReadOptions())[0]] == [
        "train",
        "train",
        "test",
        "test",
    ]


def test_a_hub_id_goes_to_load_dataset(monkeypatch):
    asked = []
    monkeypatch.setattr(datasets, "load_dataset", lambda *name: asked.append(name) or datasets.Dataset.from_list(DICTS))
    assert read("org/stances:english") == EXPECTED
    assert asked == [("org/stances", "english")]
    with pytest.raises(StanceError, match="no such file"):
        read("org/stances.csv")


def test_the_tweeteval_layout(saved, tmp_path):
    saved("0\tnone\n1\tagainst\n2\tfavor\n", "mapping.txt")
    for split, text, label in (("train", "yes ", "2"), ("test", "no ", "1")):
        saved(f"{text}\n", f"zoos/{split}_text.txt")
        saved(f"{label}\n", f"zoos/{split}_labels.txt")
    for folder in (tmp_path, tmp_path / "zoos"):
        assert [each[:5] for each in read_coded(folder, ReadOptions())[0]] == [
            ("no", "zoos", 1, 1, "test"),
            ("yes", "zoos", 0, 2, "train"),
        ]


def test_the_vast_layout_in_a_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "v.zip", "w") as archive:
        header = "post,ori_topic,label,text,text_s,topic,topic_str"
        archive.writestr("v.csv", f"{header}\nNo zoos,a,0,[['zoos']],zoos,['zoos'],zoos\n")
    assert read(tmp_path / "v.zip") == [(["No", "zoos"], "zoos", 1)]


def test_numbers_mean_what_the_user_says(saved):
    file = saved("text,label\na,-1\nb,1.0\nc,0\nd,NA\n")
    assert [row[2] for row in read(file, target="t", labels="-1=against, 1=pro, 0=none, NA=uncoded")] == [1, 0, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "text,post,target,label\na,b,c,pro\n",
            "both 'text' and 'post' could be the text. Choose one with --text-column",
        ),
        ("text,target,label\nyes, please,zoos,pro\n", "line 2: it has 4 cells but the header has 3"),
        ("id,kind,words\n1,post,hello\n", "no text column among 'id', 'kind', 'words'"),
        ("1,I love wind,post\n2,I hate wind,reply\n", "'I love wind' and 'post' looks like data. If the file has no h"),
        ("Great,post\nI hate wind,post\n", "'Great' and 'post' looks like data"),
        ("我支持风电,Comment\n我反对风电,Post\n", "looks like data"),
        ("What a great post\nI hate wind\n", "If the file has no header"),
        ("text,target,label,set\na,b,pro,holdout\n", "unknown split 'holdout'"),
        ('{"text": "a", "target": "b", "label": "pro"}\n{"text": "cut\n', "line 2"),
        ('[{"text": "a"', "not valid JSON"),
        (gzip.compress(delimited().encode())[:-20], "cannot be read"),
        (b"PAR1 and no more", "cannot be read"),
    ],
)
def test_what_is_ambiguous_or_damaged_is_named(saved, content, message):
    with pytest.raises(StanceError, match=message):
        read(saved(content))


def test_a_header_that_looks_like_data_is_read_once_the_texts_are_named(saved):
    file = saved("Why is that?,comment,stance\nIt is clean,Yes,pro\n")
    assert read(file, target="t", text_column="comment") == [(["Yes"], "t", 0)]


def test_limits_are_refusals(saved, monkeypatch):
    with pytest.raises(StanceError, match="over 10,000,000 characters"):
        read(saved("text,target,label\n" + "a" * text_files.MAX_ROW_CHARACTERS + ",b,pro\n"))
    monkeypatch.setattr(examples, "MAX_CODED_ROWS", 3)
    with pytest.raises(StanceError, match="over 3 coded rows"):
        read(DICTS)


# A cell with both tabs and line breaks can look like whole rows of a tab file between two stray quotes.
CELLS = st.text(st.sampled_from('ab1 ,;"=+-@\n\t.é'), max_size=8).filter(lambda cell: not {"\t", "\n"} <= set(cell))


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.csv.gz", "a.jsonl", "a.parquet", "a.xlsx"])
@given(rows=st.lists(st.tuples(st.just("0012345678901234567"), CELLS, CELLS).map(list), min_size=1, max_size=5))
def test_what_we_write_we_read_back(tmp_path_factory, name, rows):
    path, table = (
        tmp_path_factory.getbasetemp() / name,
        Table("t", ["id", "text", "predicted_stance"], lambda: enumerate(rows)),
    )
    Output(path, overwrite=True).write(table, table.columns, {}, rows)
    assert [[cell or "" for cell in cells] for _, cells in open_table(path, ReadOptions()).records()] == rows
