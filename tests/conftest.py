import os

import pytest
import torch
from helpers import FAST, make_encoder, make_posts, write_csv
from hypothesis import settings
from transformers import AutoTokenizer

import cosd_hf
from cosd_cli.main import main
from cosd_hf.models.modeling_stance import BASE_ENCODER

if "PYTEST_XDIST_WORKER" in os.environ:  # The workers share the cores.
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return make_encoder(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="session")
def nli_encoder(tmp_path_factory):
    return make_encoder(tmp_path_factory.mktemp("nli"), "deberta-v2", ["entailment", "not_entailment"])


@pytest.fixture(scope="session")
def deberta_encoder(tmp_path_factory):
    """A tiny NLI encoder with DeBERTa-v3's real tokenizer."""
    tokenizer = AutoTokenizer.from_pretrained(BASE_ENCODER)
    return make_encoder(tmp_path_factory.mktemp("real"), "deberta-v2", ["entailment", "not_entailment"], tokenizer)


@pytest.fixture(scope="session")
def coded_file(tmp_path_factory):
    return write_csv(tmp_path_factory.mktemp("data") / "coded.csv", make_posts())


@pytest.fixture(scope="session")
def cosd_folder(tmp_path_factory, nli_encoder, coded_file):
    folder = tmp_path_factory.mktemp("models") / "cosd"
    cosd_hf.train(coded_file, folder, encoder=nli_encoder, hypotheses=["I support {target}."], **FAST)
    return folder


@pytest.fixture(scope="session")
def general_start(tmp_path_factory, nli_encoder):
    """A small model that knows stance and no target, as a general one does."""
    folder = tmp_path_factory.mktemp("models") / "start"
    rows = [{**row, "target": f"thing {index}"} for index, row in enumerate(make_posts(240, seed=11))]
    cosd_hf.train(rows, folder, encoder=nli_encoder, **FAST)
    return folder


@pytest.fixture(scope="session")
def dan_folder(tmp_path_factory, nli_encoder, coded_file):
    folder = tmp_path_factory.mktemp("models") / "dan"
    uncoded = make_posts(120, ["bike lanes"], seed=5)
    cosd_hf.adapt(coded_file, uncoded, folder, encoder=nli_encoder, method="d-dann", **FAST)
    return folder


@pytest.fixture(scope="session", params=["cosd", "dan"])
def folder(request):
    """A trained model of each kind."""
    return request.getfixturevalue(f"{request.param}_folder")


@pytest.fixture
def cosd(capfd):
    """Run the command in this process; returns its standard output, or its message if it is meant to fail."""

    def run(*arguments, fails=False):
        capfd.readouterr()
        status = main([str(each) for each in arguments])
        out, run.err = capfd.readouterr()
        assert (status != 0) == fails, run.err
        assert "Traceback" not in run.err
        return run.err if fails else out

    return run
