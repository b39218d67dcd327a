"""Messy files that were once misread in silence. Each stands for a kind of fault."""

import csv
import gzip
import io
import json
from pathlib import Path

import datasets
import pytest
import xlsxwriter
from helpers import read_csv

from cosd_hf import StanceError
from cosd_hf.data import sources
from cosd_hf.data.columns import ReadOptions
from cosd_hf.data.examples import Example, Posts, hash_examples, read_coded
from cosd_hf.data.table import Unreadable

CASES = Path(__file__).parents[1] / "cases"
LOVE, RUIN, WIND = "I love the new turbines.", "The turbines ruin the coast.", "wind power"
T = {"target": WIND}


@pytest.fixture
def file(tmp_path):
    """A case by its name, or a file with this content."""

    def find(source):
        if "\n" not in source:
            return CASES / source
        (tmp_path / "in.csv").write_text(source, "utf-8")
        return tmp_path / "in.csv"

    return find


def texts(source, **options):
    """With `None` for a row that is no post, and "unreadable" for a damaged one."""
    posts = Posts(source, ReadOptions(**options))
    rows = [("unreadable", "", True) if type(c) is Unreadable else posts.read(n, c) for n, c in posts.table.records()]
    return [text if is_post else None for text, _, is_post in rows]


def labels(source, **options):
    layout = ReadOptions(**options)
    return [layout.label_set.names[each.label] for each in read_coded(source, layout)[0]]


@pytest.mark.parametrize(
    ("source", "options", "expected"),
    [
        ("telegram.json", T, [LOVE, RUIN]),
        ("twitter_archive.js", T, [LOVE, RUIN]),
        ("twitter_archive.json", T, [LOVE, RUIN]),
        ("twitter_archive.json", {**T, "text_column": "tweet.full_text"}, [LOVE, RUIN]),
        ("r_write_table.txt", {}, [LOVE, RUIN]),
        ("r_write_table.txt", {"delimiter": " "}, [LOVE, RUIN]),
        ("r_write_table.tsv", {}, [LOVE, RUIN]),
        ("r_write_table_blank_last.tsv", {}, [LOVE, RUIN]),
        ("r_write_table_one_column.txt", T, [LOVE, RUIN]),
        (
            "youtube_backslash.csv",
            T,
            ['They call it "clean", and I agree', 'So-called "green" power.\nIt ruins the coast'],
        ),
        ("qualtrics.csv", {**T, "text_column": "Q1"}, [None, None, LOVE, RUIN]),
        ("reddit_deleted.jsonl", T, [LOVE, None, None]),
        ("header_stolen.csv", T, ["I love wind", "I hate wind", "Turbines are ugly", "Build more"]),
        ("wrong_sheet.xlsx", T, ["I love wind", "I hate wind", "Build more"]),
        ("comma_in_header.csv", T, ["I love wind"]),
        ("comma_shift.csv", {}, ["unreadable"]),
        ("short_row.csv", {}, ["unreadable", "wind is great", "I love wind"]),
        ("text,target,note\nYes,wind,\nOver 1,000 birds,wind,\n", {}, ["Yes", "unreadable"]),
        ("id;Well, so, what now?;text\n1;a;Yes\n", T, ["Yes"]),
        ("text\nYes\nLike, comment, share\nNo\n", T, ["Yes", "Like, comment, share", "No"]),
        ("id,text\n1,Yes\n\ufeffid,text\n2,No\n", T, ["Yes", None, "No"]),
        ("id,text\n1,Yes\nID,Text\n2,Text\n", T, ["Yes", None, "Text"]),
        ("text\nYes\n\"['a', 'b']\"\n{'a': 1}\nNo\n", T, ["Yes", None, None, "No"]),
        ("text\nYes\n[ Removed by Reddit ]\n[comment deleted]\n", T, ["Yes", None, None]),
        ('{"text": "Yes"}\n{"text": [{"type": "bold", "text": "No"}]}\n', T, ["Yes", None]),
        ('{"text": "Yes"}\n{"text": 5}\n{"text": "No"}\n{"text": ["a", "b"]}\n', T, ["Yes", None, "No", None]),
    ],
)
def test_the_texts_that_are_read(file, source, options, expected):
    assert texts(file(source), **options) == expected


@pytest.mark.parametrize(
    "posts",
    [
        ["100"],
        ["100", "7", "no"],
        ["10/10", "100%", "..."],
        ["True", "False", "Maybe"],
        ["[removed] my foot", "[removed the turbines and was glad]", '{"green" they say}'],
    ],
)
def test_short_and_odd_posts_are_posts(file, posts):
    assert texts(file("\n".join(["text", *posts])), **T) == posts
    assert texts(file("\n".join(["Q1", *posts])), text_column="Q1", **T) == posts


@pytest.mark.parametrize("targets", [["5G", "5G"], ["2024", "2024"], ["9/11", "9/11"]])
def test_a_target_may_have_digits(targets):
    rows = [{"text": "Yes", "topic": target, "label": "pro"} for target in targets]
    assert [each.target for each in read_coded(rows, ReadOptions())[0]] == targets


@pytest.mark.parametrize("target", ["-", "?", "NULL", "['a']", ["a"], 7])
def test_what_is_no_target_is_missing(target):
    posts = Posts([{"text": "Yes", "target": each} for each in (WIND, target)], ReadOptions())
    assert [posts.read(*record)[1] for record in posts.table.records()] == [WIND, ""]


def test_a_number_that_was_typed_into_a_workbook_is_text(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for index, row in enumerate([["text", "target", "stance"], [100, 2024, "pro"], ["No", 2024, "con"]]):
            sheet.write_row(index, 0, row)
    assert [row[:2] for row in read_coded(tmp_path / "a.xlsx", ReadOptions())[0]] == [("100", "2024"), ("No", "2024")]


def test_a_cut_text_is_taken_from_the_field_that_has_all_of_it():
    assert texts(CASES / "tweets_extended.jsonl", **T)[0].endswith("I want them gone.")
    assert texts(CASES / "tweets_extended.jsonl", text_column="text", **T)[0].endswith("but…")


def test_a_path_that_only_a_late_row_has():
    rows = [{"data": {}}] * 300 + [{"data": {"desc": "Yes"}}]
    assert texts(rows, text_column="data.desc", **T)[-2:] == ["", "Yes"]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("twarc2_pages.jsonl", T, "listed in 'data', flatten the file"),
        ("twarc2_pages.jsonl", {**T, "text_column": "data"}, "flatten the file"),
        ("label_studio.json", T, "paths: 'data.text'"),
        ("twitter_archive.json", {**T, "text_column": "tweet.txt"}, "no column 'tweet.txt'.*'tweet.full_text'"),
        ("reddit_comments.zst", T, "Unpack it"),
        ("count_as_text.csv", T, "Name it with --text-column. 'comments' holds numbers"),
        ("text,target\nYes,1\nNo,0\n", {}, "'target' holds numbers"),
        ("text\n\"['a', 'b']\"\n", T, "holds numbers, dates, objects or lists"),
        ("comments\n1.2K\n3K\n15\n", T, "'comments' holds numbers"),
        ("post,caption\n2024-01-01T10:00:00Z,Yes\n", T, "'post' holds numbers, dates"),
        ("count_as_text.csv", {**T, "text_column": "comments"}, "'comments' holds numbers"),
        ("id,words\n1,I love wind,comment\n", T, "no text column among 'id', 'words'"),
        ('{"content": {"rendered": "Yes", "format": "html"}}\n', T, "paths: 'content.rendered'"),
    ],
)
def test_what_is_no_text_is_refused_with_advice(file, source, options, message):
    with pytest.raises(StanceError, match=message):
        texts(file(source), **options)


def test_huge_files_are_refused_before_they_are_loaded(tmp_path, monkeypatch):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["text", LOVE])
        sheet.write("BZ1048576", "stray")
    with pytest.raises(StanceError, match="BZ1048576"):
        texts(tmp_path / "far.xlsx", **T)
    monkeypatch.setattr(sources, "MAX_JSON_BYTES", 100_000)
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(json.dumps([{"text": LOVE}] * 5000).encode()))
    with pytest.raises(StanceError, match="JSON Lines"):
        texts(tmp_path / "a.json.gz", **T)


SIGNED = "-1=against,1=favor"
STUDIO = {**T, "text_column": "data.text", "label_column": "annotations.result.value.choices"}


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("doccano.jsonl", T),
        ("doccano_signed.jsonl", {**T, "labels": SIGNED}),
        ("labels_signed.csv", {"labels": SIGNED + ",0=uncoded"}),
        ("label_studio.json", STUDIO),
        ("spss.csv", {"labels": "1,00=favor,-1,00=against"}),
        ("stata.csv", {"labels": ".=uncoded"}),
        ("two_targets.csv", {}),
        ("text,target,stance\nYes,t,In Favor\ntext,target,stance\n[removed],t,none\nNo,t, AGAINST\n", {}),
    ],
)
def test_labels_that_are_understood(file, source, options):
    assert labels(file(source), **options) == ["favor", "against"]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("labels_signed.csv", {}, "has '1', '-1', '0'.*=1=CLASS,-1=CLASS,0=CLASS"),
        ("labels_agrees.csv", {}, "=agrees=CLASS,disagrees=CLASS"),
        ("dash_label.csv", {"labels": SIGNED}, r"line 3: unknown stance '–1'.*\(1\)=CLASS"),
        ("stata.csv", {}, r"=\.=CLASS.*uncoded"),
        ("text,target,stance\nYes,t,favor?\n", {}, r"unknown stance 'favor\?'"),
        ('{"text": "Yes", "label": ["favor", "none"]}\n{"text": "No"}\n', T, "unknown stance"),
        ("label_studio.json", {**T, "text_column": "data.text"}, "annotations.result.value.choices"),
        ("two_targets.csv", {"target_column": "Target 2"}, "Pass --label-column"),
        ("two_targets.csv", {"label_column": "Stance 2"}, "Pass --target-column"),
        ("short_row.csv", {}, "line 2: it has 1 cells"),
        ("comma_shift.csv", {"label_column": "notes"}, "line 2: it has 4 cells"),
        ("text,target,stance,set\nYes,t,pro,testimony\n", {}, "unknown split 'testimony'"),
        ("gold.csv", {"labels": "1=favor,1=against"}, "--labels: cannot read"),
        ("gold.csv", {"labels": "1=maybe"}, "--labels: cannot read"),
        ("gold.csv", {"labels": "1=favor,2"}, "--labels: cannot read"),
    ],
)
def test_labels_are_never_guessed(file, source, options, message):
    with pytest.raises(StanceError, match=message) as error:
        labels(file(source), **options)
    assert "=none" not in str(error.value)


def test_classes_of_ones_own():
    def rows(*values):
        return [{"text": "Yes", "target": "t", "label": value} for value in values]

    assert labels(rows("Unrelated", "agree "), classes="agree,discuss,unrelated") == ["unrelated", "agree"]
    assert labels(rows("pro", "unrelated"), classes="favor,none,unrelated") == ["favor", "unrelated"]
    assert labels(rows(-1, "1.0", "x"), classes=[-1, 0, 1], labels="x=0") == ["-1", "1", "0"]
    with pytest.raises(StanceError, match="unknown stance 'pro'"):
        labels(rows("pro"), classes="agree,disagree")


def test_the_names_of_a_class_label_come_before_classes_that_are_numbers():
    rows = datasets.Dataset.from_dict({"text": ["a", "b"], "label": ["1", "2"]}).class_encode_column("label")
    assert labels(rows, classes="1,2", **T) == ["1", "2"]


def test_splits_that_number_their_labels_differently_are_refused():
    def split(*names):
        return datasets.Dataset.from_dict({"text": ["a", "b"], "label": names}).class_encode_column("label")

    with pytest.raises(StanceError, match="cannot be read"):
        labels(datasets.DatasetDict(train=split("against", "favor"), test=split("favor", "none")), **T)


def test_a_files_hash_is_what_checkpoints_of_format_1_hold(file):
    source = file("text,target,stance\n'@bob no,Zoos,con\n[deleted],zoos,none\nYes,zoos,\nYes,zoos,pro\n")
    rows = [Example("@bob no", "zoos", 1, 1), Example("[deleted]", "zoos", 2, 2), Example("Yes", "zoos", 0, 4)]
    assert (
        read_coded(source, ReadOptions())[1]
        == [hash_examples(rows)]
        == ["57acd1df93b43c0cb57e23369c6509969eaa74f47003ecf257757accd7c0709f"]
    )


def test_statuses_and_notes_on_the_command_line(cosd, cosd_folder, tmp_path):
    def statuses(name, *flags):
        out = cosd("predict", CASES / name, "--model", cosd_folder, *flags)
        return [row["status"] for row in csv.DictReader(io.StringIO(out))]

    assert statuses("r_na.csv")[2] == statuses("r_write_csv_na.csv")[2] == "missing_target"
    assert statuses("reddit_deleted.jsonl", "--target", WIND) == ["ok", "not_a_post", "not_a_post"]
    statuses("xstance.jsonl")
    assert "text from 'comment', target from 'topic'" in cosd.err
    statuses("wrong_sheet.xlsx", "--target", WIND)
    assert "sheet 'Posts'" in cosd.err
    for name in ("a.jsonl", "a.csv"):
        cosd("predict", CASES / "apostrophe.csv", "--model", cosd_folder, "--target", WIND, "--output", tmp_path / name)
    written = json.loads((tmp_path / "a.jsonl").read_text()), read_csv(tmp_path / "a.csv")[0]
    assert [row["text"] for row in written] == ["'@bob is wrong' she said"] * 2
