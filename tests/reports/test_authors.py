"""`shares --unit-column`."""

import json

import numpy as np
import pytest
from helpers import STANCES, write_csv

import cosd_hf
from cosd_hf import StanceError
from cosd_hf.metrics.corrected_shares import Units, coded_only, corrected


def rows_of(posts):
    return [
        {"text": f"post {i}", "target": "zoos", "user": user, "site": i % 2, "predicted_stance": stance}
        for i, (user, stance) in enumerate(posts)
    ]


def coded(rows, **changes):
    return [{"text": row["text"], "target": "zoos", "stance": row["predicted_stance"], **changes} for row in rows]


LOUD = rows_of([("u1", "against")] * 8 + [("u2", "favor"), ("u2", "none"), ("U2", "favor"), ("u3", "favor")])


def test_each_author_counts_once(cosd, tmp_path):
    nameless = [{**LOUD[0], "text": name, "user": name} for name in ("", "[deleted]")]
    file = write_csv(tmp_path / "p.csv", LOUD + nameless)
    result = json.loads(cosd("shares", file, "--unit-column", "user", "--json"))
    assert [(row["rows"], row["units"], row["raw"]) for row in result["rows"]] == [(14, 4, s / 8) for s in (5, 2, 1)]
    assert "4 authors" in result["methods"]
    assert "such as 'u2' and 'U2', count as different authors" in result["notes"][-1]
    assert "2 texts without an author" in result["methods"]
    assert [row["raw"] for row in cosd_hf.shares(LOUD, unit_column="user", by="site").rows] == pytest.approx(
        [2 / 3, 1 / 3, 0, 1 / 3, 1 / 3, 1 / 3], abs=1e-4
    )


@pytest.mark.parametrize("changes", [{}, {"user": "1.2E+17"}])
def test_coding_every_row_leaves_no_doubt(changes):
    for options in ({"coded": coded(LOUD, **changes)}, {"coded": coded(LOUD[5:]), "examples": coded(LOUD[:5])}):
        rows = cosd_hf.shares(LOUD, unit_column="user", **options).rows
        assert [(row["low"], row["corrected"], row["high"]) for row in rows] == [(s / 8,) * 3 for s in (5, 2, 1)]


def test_a_retweet_counts_for_the_author_who_was_drawn():
    rows = [{**row, "text": "viral"} if row["user"] != "u2" else row for row in LOUD]
    sample = [*coded(rows[:1], user="u3"), *coded(rows[8:9], user="u2")]
    assert cosd_hf.shares(rows, coded=sample, unit_column="user").rows[1]["corrected"] == round(1 / 1.5, 4)


def test_many_posts_by_few_authors_are_worth_little():
    rows = rows_of([(f"u{i % 100}", STANCES[i % 2]) for i in range(1000)])
    sample = coded([row for row in rows if int(row["user"][1:]) < 10])
    posts, people = (cosd_hf.shares(rows, coded=sample, unit_column=column).rows[0] for column in (None, "user"))
    assert people["high"] - people["low"] > 2 * (posts["coded_only_high"] - posts["coded_only_low"])


@pytest.mark.parametrize(
    ("user", "message"), [({"id": "7"}, r"user\.id"), ("1.23457E+17", "has rounded"), ("", "names no author")]
)
def test_authors_that_cannot_be_told_apart(user, message):
    with pytest.raises(StanceError, match=message):
        cosd_hf.shares([{**LOUD[0], "user": user}], unit_column="user")
    with pytest.raises(StanceError, match="no column 'name'"):
        cosd_hf.shares(LOUD, unit_column="name")


@pytest.mark.parametrize("whole_authors", [False, True])
def test_intervals_cover_the_share_of_people(whole_authors):
    random = np.random.default_rng(0)
    posts = random.zipf(2, 1500).clip(max=200)
    sides = np.where(posts > 9, 1, random.choice(3, 1500, p=[0.6, 0.2, 0.2]))  # The prolific are all against.
    authors = np.repeat(np.arange(1500), posts)
    truth, guesses = sides[authors], random.integers(3, size=len(authors))
    probabilities, weights = np.eye(3)[np.where(random.random(len(truth)) < 0.8, truth, guesses)], 1 / posts[authors]
    actual, mean, covered = np.bincount(sides) / 1500, weights @ probabilities / 1500, []
    for _ in range(400):
        rows = random.choice(len(truth), 150, replace=False)
        rows = np.flatnonzero(np.isin(authors, random.choice(1500, 60, replace=False))) if whole_authors else rows
        units = Units(authors[rows], weights[rows])
        both = corrected(truth[rows], probabilities[rows], mean, 1500, units), coded_only(truth[rows], 1500, 3, units)
        covered.append([(each.low <= actual) & (actual <= each.high) for each in both])
    assert 0.92 <= np.mean(covered, 0).min() < 0.98
