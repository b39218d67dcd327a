"""Reports on several targets, and on very many."""

import numpy as np
import pytest
from helpers import STANCES, make_posts, read_csv, write_csv

import cosd_hf
from cosd_hf import StanceError
from cosd_hf.metrics import uncertainty
from cosd_hf.metrics.scores import confusions, f_avg


def test_the_bootstrap_does_not_draw_every_target(monkeypatch):
    scored = []
    monkeypatch.setattr(uncertainty, "f_avg", lambda counts, classes: scored.append(counts.size) or f_avg(counts))
    rows = np.arange(5000)
    counts = confusions(np.where(rows % 5, rows % 2, 1 - rows % 2), rows % 2, rows.astype(str))[1]
    intervals = uncertainty.bootstrap(counts)
    assert sum(scored) < 20 * counts.size
    error = 1.96 * (0.8 * 0.2 / len(rows)) ** 0.5  # Though a target with one row cannot vary.
    assert intervals["micro_f_avg"] == pytest.approx([0.8 - error, 0.8 + error], abs=0.002)
    assert intervals["macro_f_avg"] == pytest.approx([0.4 - error / 2, 0.4 + error / 2], abs=0.001)


def test_the_page_gives_the_largest_targets_their_own_intervals(tmp_path):
    rows = [{"text": "a", "target": f"claim {i}", "stance": "favor", "prediction": "none"} for i in range(40)]
    rows += [{"text": str(i) + "b", "target": "zoos", "stance": s, "prediction": s} for i, s in enumerate(STANCES * 30)]
    cosd_hf.evaluate(rows, predictions=rows, report=tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert 'zoos</td><td class="n">90</td><td class="n">100.0 <small>9' in page
    assert "the largest 30 targets" in page


def test_wide_predictions_are_refused_and_rows_are_read(cosd, tmp_path, cosd_folder):
    coded = [{"text": row["text"], "wind": row["label"], "trains": "none"} for row in make_posts(12)]
    gold, posts = write_csv(tmp_path / "gold.csv", coded), [{"text": row["text"]} for row in coded]
    wordings = [{"target": "wind", "wording": "wind power"}, {"target": "trains", "wording": "night trains"}]
    targets, wide, long = write_csv(tmp_path / "targets.csv", wordings), tmp_path / "wide.csv", tmp_path / "long.csv"
    cosd_hf.predict(posts, wide, model=cosd_folder, targets=targets, wide=True)
    for command in (["shares"], ["sample"], ["evaluate", gold, "--predictions"]):
        assert "without --wide" in cosd(*command, wide, fails=True)
    cosd_hf.predict(posts, long, model=cosd_folder, targets=targets)
    result = cosd_hf.shares(long, coded=gold, target=["wind", "trains"])
    assert [row["corrected"] for row in result.rows if row["target"] == "trains"] == [0, 0, 1]
    for command in (cosd_hf.shares, cosd_hf.draw_sample):
        with pytest.raises(StanceError, match="input"):
            command(long, targets=targets, output=targets, overwrite=True)
    assert read_csv(targets) == wordings


WORDINGS = {"wind": "wind power", "coal": "coal mining"}


def test_a_listed_target_is_not_dropped_without_a_word(cosd_folder, caplog):
    rows = [{"text": row["text"], "Wind stance": row["label"]} for row in make_posts(6)]
    assert list(cosd_hf.evaluate(rows, model=cosd_folder, targets=WORDINGS)["per_target"]) == ["wind"]
    assert "'coal', which is left out" in caplog.text
    with pytest.raises(StanceError, match="column of labels for the target 'coal'"):
        cosd_hf.evaluate([row | {"coal_code": "none"} for row in rows], model=cosd_folder, targets=WORDINGS)
    with pytest.raises(StanceError, match="--target Wind --target coal,"):
        cosd_hf.evaluate([row | {"stance_coal": "none"} for row in rows], model=cosd_folder)


def test_one_matching_cell_does_not_override_the_listed_targets(cosd_folder):
    def targets(*own, **flags):
        rows = [{"text": f"post {n}", "topic": each} for n, each in enumerate(own)]
        return [row.get("target") for row in cosd_hf.predict(rows, model=cosd_folder, targets=WORDINGS, **flags)]

    with pytest.raises(StanceError, match="but also 'local news', and lacks 'coal'"):
        targets("wind", "local news")
    assert targets("wind", "local news", target_column="") == ["wind", "coal"] * 2
    assert len(targets("wind", "local news", target_column="topic")) == len(targets("wind", "wind")) == 2
    assert len(targets("wind", "coal", "local news")) == 3


def test_explain_reads_a_text_file(cosd, tmp_path, cosd_folder):
    (file := tmp_path / "an answer.txt").write_text("love it", "utf-16")
    flags = "--target", "wind power", "--model", cosd_folder
    assert cosd("explain", file, *flags) == cosd("explain", "love it", *flags)
    assert "missing.txt" in cosd("explain", "missing.txt", *flags, fails=True)
