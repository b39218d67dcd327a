import pytest
from helpers import make_posts, write_csv
from transformers import pipeline

import cosd_hf

POSTS = make_posts(2, ["wind power", "zoos"], seed=6)


def test_a_student_learns_from_its_teacher_alone(cosd, tmp_path, cosd_folder, encoder):
    wrong = write_csv(tmp_path / "u.csv", [{**row, "label": "none"} for row in make_posts(400, seed=2)])
    flags = ["--encoder", encoder, "--learning-rate", 3e-3, "--epochs", 8, "--output", tmp_path / "m"]
    out = cosd("distill", "--model", cosd_folder, "--unlabeled", wrong, *flags)
    assert "the student gave the teacher's label for" in out
    assert "times as fast" in (tmp_path / "m" / "README.md").read_text()
    assert cosd_hf.evaluate(make_posts(60, seed=3), model=tmp_path / "m")["micro_f_avg"] > 0.85
    results = pipeline("stance-detection", model=str(tmp_path / "m"))(POSTS[:2])
    assert [result["unseen_target"] for result in results] == [False, True]


def test_a_student_can_start_from_a_stance_model(general_start):
    swapped = {"favor": "against", "against": "favor", "none": "none"}
    rows = [{**row, "label": swapped[row["label"]]} for row in make_posts(240)]
    teacher = cosd_hf.train(rows, start=general_start, epochs=6, learning_rate=0.01)
    student = cosd_hf.distill(teacher, make_posts(400, seed=2), start=general_start, epochs=8, learning_rate=0.01)
    assert cosd_hf.evaluate(rows[:60], model=student)["accuracy"] == pytest.approx(1, abs=0.2)


def test_a_student_learns_long_texts_on_several_targets(cosd_folder, nli_encoder):
    texts = [{"text": row["text"], "context": "love"} for row in make_posts(30)]
    texts[0]["text"] += " the meeting." * 40
    student = cosd_hf.distill(cosd_folder, texts, target=["wind power", "zoos"], encoder=nli_encoder, epochs=1)
    assert len(student.summary.label_counts) == 2
    assert not student.config.reads_replies  # Its teacher does not.
