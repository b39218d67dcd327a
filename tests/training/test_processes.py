"""Two real processes over gloo, and runs that are really killed."""

import signal
from datetime import timedelta

import pytest
import run_training
import torch
from forks import GLOO, exit_code_of, free_port, on_two_ranks
from helpers import assert_same_weights, make_posts, python, read_csv, write_csv

import cosd_hf
from cosd_cli.main import main
from cosd_hf import StanceError, processes
from cosd_hf.training.trainer import Trainer

KINDS = ["cosd", "d-coral", "default"]


@pytest.fixture(scope="module")
def two_ranks(tmp_path_factory, nli_encoder):
    folder = tmp_path_factory.mktemp("ranks")
    on_two_ranks(run_training.main, KINDS, nli_encoder, folder, dropout=0, gradient_accumulation=2)
    return folder


@pytest.mark.parametrize("kind", KINDS)
def test_two_processes_match_each_other_and_one_process(two_ranks, nli_encoder, kind):
    first, second = (torch.load(two_ranks / f"{kind}.{rank}.pt") for rank in range(2))
    assert first["world"] == second["world"] == 2
    assert (first["topics"], second["topics"]) == (1, 0)
    assert_same_weights(first["weights"], second["weights"])
    alone = run_training.run(kind, nli_encoder, None, dropout=0)
    for name, weight in alone.state_dict().items():
        gap = (weight - first["weights"][name]).abs().float()
        # In the graph, Adam turns the rounding of a few near-zero gradients into parts of a step.
        assert (gap.mean() if name.startswith("scorers.topic.") else gap.max()) < 2e-4, name
    assert first["summary"] == str(alone.summary)
    assert_same_weights(cosd_hf.loading.load_trained(two_ranks / kind), first["weights"])


def test_the_command_under_the_launcher_with_mixed_precision(tmp_path, coded_file, encoder):
    command = ["-m", "cosd_hf", "train", coded_file, "--encoder", encoder, "--epochs", 1, "--output", tmp_path / "m"]
    launcher = ["-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", 2, "--mixed_precision", "bf16"]
    address = ["--main_process_ip", "127.0.0.1", "--main_process_port", free_port()]
    done = python(*launcher, *address, *command, env=GLOO, timeout=600)
    assert done.stdout.count("<- saved") == 1
    card = (tmp_path / "m" / "README.md").read_text()
    assert "| processes | 2 |" in card
    assert "| precision | bfloat16 |" in card


def test_two_processes_label_a_file_in_order(tmp_path, cosd_folder):
    posts = write_csv(tmp_path / "in.csv", [{"id": i, **row} for i, row in enumerate(make_posts(1700, seed=2))])
    on_two_ranks(main, ["predict", posts, "--model", str(cosd_folder), "--output", str(tmp_path / "two.csv")])
    cosd_hf.predict(posts, tmp_path / "one.csv", model=cosd_folder)
    for two, one in zip(read_csv(tmp_path / "two.csv"), read_csv(tmp_path / "one.csv"), strict=True):
        assert (two["id"], two["predicted_stance"]) == (one["id"], one["predicted_stance"])
        assert float(two["p_favor"]) == pytest.approx(float(one["p_favor"]), abs=1e-4)


@pytest.mark.parametrize(("kind", "kill_at"), [("cosd", 11), ("cosd", 30), ("d-dann", 15)])
def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(tmp_path, nli_encoder, monkeypatch, kind, kill_at):
    options = {"dropout": 0.1, "checkpoint_seconds": 0, "kill_at": kill_at}
    assert exit_code_of(run_training.main, [kind], nli_encoder, tmp_path, **options) == -signal.SIGKILL
    assert not (tmp_path / kind).exists()
    with pytest.raises(StanceError, match="differs in: seed"):
        run_training.run(kind, nli_encoder, tmp_path / kind, dropout=0.1, seed=1)
    with monkeypatch.context() as patch:
        patch.setattr(run_training, "make_posts", lambda count, *rest, **more: make_posts(count + 1, *rest, **more))
        with pytest.raises(StanceError, match="differs in: data"):
            run_training.run(kind, nli_encoder, tmp_path / kind, dropout=0.1)
    steps, step = [], Trainer._step
    monkeypatch.setattr(Trainer, "_step", lambda *arguments: steps.append(step(*arguments)))
    resumed = run_training.run(kind, nli_encoder, tmp_path / kind, dropout=0.1)
    resumed_steps = len(steps)
    assert_same_weights(resumed, run_training.run(kind, nli_encoder, None, dropout=0.1))
    assert resumed_steps < len(steps) - resumed_steps
    assert [path.name for path in tmp_path.iterdir()] == [kind]


def test_the_other_processes_outwait_a_long_step_of_the_first(monkeypatch):
    asked = {}
    monkeypatch.setattr(processes, "PartialState", lambda **options: asked.update(options))
    processes.join_processes()
    assert asked["timeout"] >= timedelta(hours=12)
