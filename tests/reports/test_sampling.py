from collections import Counter

import numpy as np
import pytest
from helpers import STANCES, read_csv, write_csv

import cosd_hf
from cosd_hf import StanceError
from cosd_hf.data.columns import ReadOptions
from cosd_hf.data.sources import open_table
from cosd_hf.reports.informative import choose_informative


def predicted(text, lead, target="zoos", **more):
    """`favor` leads `against` by so much."""
    scores = {"p_favor": (1 + lead) / 2, "p_against": (1 - lead) / 2, "p_none": 0}
    return {"text": text, "target": target, **more, "predicted_stance": "favor", **scores}


def rows_in(path):
    table = open_table(path, ReadOptions())
    return [dict(zip(table.columns, cells, strict=True)) for _, cells in table.records()]


def coded(path, stance="favor"):
    return [{**row, "stance": stance} for row in rows_in(path)]


CORPUS = [predicted(f"post {i}", i / 400, id=i) for i in range(400)]


def test_the_choice_is_doubtful_varied_and_spread_over_targets():
    spam = "sign the petition to close the old city zoo before next spring number "
    posts = [(f"{spam}{i}", "a") for i in range(20)] + [(f"word{'x' * i}", "a") for i in range(20)]
    posts += [("RT @someone: Word!", "a"), *((f"other{'x' * i}", "b") for i in range(5))]
    leads = np.array([0] * 20 + [*np.linspace(0.1, 0.9, 20), 0.1] + [0.95] * 5)
    probabilities = np.stack([(1 + leads) / 2, (1 - leads) / 2], axis=1)
    chosen = choose_informative(posts, probabilities, 8)
    assert Counter(posts[row][1] for row in chosen) == {"a": 4, "b": 4}
    assert sum(row < 20 for row in chosen) == sum(row in (20, 40) for row in chosen) == 1
    assert {21, 22} <= set(chosen)
    everything = choose_informative(posts, probabilities, 100, coded=[(f"{spam}77", "a"), ("wordx", "b")])
    assert (len(everything), min(everything) >= 20) == (25, True)


@pytest.mark.parametrize("name", ["s.csv", "s.xlsx", "s.parquet"])
def test_an_informative_sample_corrects_no_shares(cosd, tmp_path, name):
    file = write_csv(tmp_path / "p.csv", CORPUS)
    cosd("sample", file, "--strategy", "informative", "--size", 100, "--output", tmp_path / name)
    sample = coded(tmp_path / name)
    assert list(sample[0]) == ["sample_row", "text", "target", "id", "stance"]
    assert np.mean([int(row["id"]) for row in sample]) < 150
    cosd_hf.draw_sample(file, tmp_path / "random.csv", exclude=tmp_path / name, examples=sample, size=30)
    pasted = [*coded(tmp_path / "random.csv"), sample[0]]
    with pytest.raises(StanceError, match="row 31: this row was chosen by --strategy informative"):
        cosd_hf.shares(file, coded=pasted)
    assert cosd_hf.shares(file, coded=pasted, examples=sample).rows[0]["coded_rows"] == 30
    with pytest.raises(StanceError, match="is not a random sample"):
        cosd_hf.shares(file, coded=[{"text": row["text"], "target": "zoos", "stance": "none"} for row in sample])


def test_the_next_informative_round_has_new_rows(cosd, tmp_path):
    file = write_csv(tmp_path / "p.csv", CORPUS)
    cosd_hf.draw_sample(file, tmp_path / "1.csv", strategy="informative", size=50)
    first = write_csv(tmp_path / "bare.csv", [{"text": row["text"].upper()} for row in read_csv(tmp_path / "1.csv")])
    cosd("sample", file, "--strategy", "informative", "--size", 50, "--exclude", first, "--output", tmp_path / "2.csv")
    assert len({row["id"] for name in ("1.csv", "2.csv") for row in read_csv(tmp_path / name)}) == 100
    assert "is an input" in cosd("sample", file, "--exclude", first, "--output", first, "--overwrite", fails=True)
    assert "none left to draw" in cosd("sample", file, "--exclude", file, fails=True)
    with pytest.raises(StanceError, match="has no probabilities"):
        cosd_hf.draw_sample([{"text": "a", "predicted_stance": "none"}], strategy="informative")


def test_a_second_random_draw_repeats_no_row_and_keeps_the_share_of_a_viral_post(cosd, tmp_path):
    rows = [predicted("viral" if i % 2 else f"post {i}", 0.5, id=i) for i in range(400)]
    file, sheets = write_csv(tmp_path / "p.csv", rows), [tmp_path / "1.xlsx", tmp_path / "2.xlsx"]
    cosd_hf.draw_sample(file, sheets[0], size=150)
    cosd_hf.draw_sample(file, sheets[1], size=150, exclude=[sheets[0], sheets[0]])
    first, second = ([{**row, "stance": STANCES[row["text"] == "viral"]} for row in rows_in(sheet)] for sheet in sheets)
    assert len({row["id"] for row in first + second}) == len({row["sample_row"] for row in first + second}) == 300
    for sample in (second, [first, second]):
        against = cosd_hf.shares(file, coded=sample).rows[1]
        assert against["low"] < 0.5 < against["high"]
    both = [
        part for i, own in enumerate((first, second)) for part in ("--coded", write_csv(tmp_path / f"{i}.csv", own))
    ]
    assert "300 coded texts" in " ".join(cosd("shares", file, *both).split())


def test_a_draw_from_what_other_rows_leave_needs_their_labels(tmp_path):
    known = [{"text": row["text"], "target": "Zoos", "stance": "against"} for row in CORPUS[:200]]
    cosd_hf.draw_sample(CORPUS, tmp_path / "s.csv", size=50, exclude=known)
    with pytest.raises(StanceError, match="as --examples"):
        cosd_hf.shares(CORPUS, coded=coded(tmp_path / "s.csv"))
    assert cosd_hf.shares(CORPUS, coded=coded(tmp_path / "s.csv"), examples=known).rows[1]["corrected"] == 0.5
    for others in (known[:100], [{**known[0], "text": "unrelated"}]):
        with pytest.raises(StanceError, match="--examples lacks about"):
            cosd_hf.shares(CORPUS, coded=coded(tmp_path / "s.csv"), examples=others)
    more = [known[2:], [{**known[0], "text": "unrelated"}]]
    result = cosd_hf.shares(CORPUS, coded=coded(tmp_path / "s.csv")[:30], examples=more, model="fast")
    assert "coded beforehand and their copies (198)" in result.methods


def test_an_excluded_post_is_found_though_its_text_changed(cosd, tmp_path):
    def drawn(rows, text, *flags, **options):
        sheet = [{"sample_row": i + 1, "id": i, "text": text.format(i), "target": "zoos"} for i in range(10)]
        files = write_csv(tmp_path / "p.csv", rows), "--exclude", write_csv(tmp_path / "old.csv", sheet)
        printed = cosd("sample", *files, "--output", tmp_path / "new.csv", "--overwrite", *flags, **options)
        return printed if options else sorted(int(row["id"]) for row in read_csv(tmp_path / "new.csv"))

    rows, rest = [predicted(f"café {i} 😀", 0.5, id=i) for i in range(20)], list(range(10, 20))
    assert drawn(rows, "caf? {} ??") == drawn(rows, "café {} ?") == drawn(rows, "edited", "--id-column", "id") == rest
    assert len(drawn(rows, "edited {}")) == 20
    assert "10 posts of --exclude, such as 'edited 0', are not among" in cosd.err
    assert "no column 'key'" in drawn(rows, "edited", "--id-column", "key", fails=True)
    chinese = [predicted("好" * (i + 1), 0.5, id=i) for i in range(20)]
    assert "turned letters into '?'" in drawn(chinese, "???", fails=True)
    assert drawn(chinese, "???", "--id-column", "id") == rest
