import html
import json
import re

from helpers import make_posts

import cosd_hf
from cosd_hf.general import FOLDERS

POSTS = make_posts(60, seed=3)
PREDICTED = [{"text": row["text"], "target": row["target"], "predicted_stance": "favor"} for row in POSTS]


def test_uncorrected_shares_claim_no_model_and_no_correction():
    result = cosd_hf.shares([*PREDICTED, {**PREDICTED[0], "predicted_stance": ""}])
    assert result.methods == (
        "We classified 60 texts as favor, against or none with [name the model]. Shares are counts of the model's "
        "labels, not corrected for its errors. We left out 1 text without a prediction. The analysis used cosd_hf "
        f"{cosd_hf.__version__}."
    )
    assert " ".join(str(result).split()).endswith(result.methods)


def test_the_correction_is_named_only_where_it_was_made():
    revision = json.loads((FOLDERS["fast"] / "config.json").read_text())["base_revision"]
    text = cosd_hf.shares(PREDICTED, coded=POSTS[:39], model="fast").methods
    assert all(part in text for part in ("'fast'", revision[:12], "39 coded texts", "1 of them without the correction"))
    assert [line.split()[0] for line in text.splitlines()[1:]] == [
        "Angelopoulos,",
        "Clopper",
        "Laurer,",
        "Mohammad,",
        "Wilson",
    ]
    assert "State whether" not in text
    text = cosd_hf.shares(PREDICTED, coded=POSTS[:12], examples=POSTS[:2]).methods
    assert "10 coded texts, taken to be a random sample, without the model's predictions" in text
    assert "2 texts of the sample that had been coded beforehand" in text
    assert not re.search("Angelopoulos|F_avg|State whether|[Tt]raining", text)


def test_a_subset_without_coded_rows_is_not_called_estimated():
    text = cosd_hf.shares(PREDICTED, coded=[row for row in POSTS if row["target"] == POSTS[0]["target"]]).methods
    assert "No share was estimated for 1 of the 2 subsets" in text
    assert not re.search("on its own|without the correction", text)


def test_the_report_ends_with_the_model_and_its_scores(tmp_path, cosd_folder, coded_file):
    def methods(**options):
        scores = cosd_hf.evaluate(
            [*POSTS, *make_posts()[:7]], model=cosd_folder, report=tmp_path / "r.html", overwrite=True, **options
        )
        return scores, html.unescape((tmp_path / "r.html").read_text().split("<h2>Methods</h2>")[1])

    scores, text = methods(examples=coded_file)
    (checksum,) = json.loads((cosd_folder / "config.json").read_text())["weight_checksums"].values()
    score = f"of {100 * scores['micro_f_avg']:.1f} ("
    assert all(part in text for part in (f"{checksum:08x}", score, "60 coded texts", "left out 7 texts", "2404.17609"))
    assert cosd_folder.parent.name not in text
    assert "[State whether the model was trained" in methods()[1]
    assert "trained on 7 of these texts" in methods(examples=coded_file, include_trained=True)[1]
