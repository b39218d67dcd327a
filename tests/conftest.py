import gc
import json
import os
from pathlib import Path

import pytest
import torch
from helpers import FAST, make_encoder, make_posts, write_csv
from huggingface_hub import hf_hub_download
from hypothesis import settings
from transformers import DebertaV2Tokenizer

import cosd_hf
from cosd_cli.main import main
from cosd_hf.models.modeling_stance import BASE_ENCODER

if "PYTEST_XDIST_WORKER" in os.environ:  # The workers share the cores.
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module", autouse=True)
def quick_collections():
    """Each training collects garbage, and would spend a second on the objects of the imported libraries."""
    gc.collect()
    gc.freeze()


def pytest_unconfigure():
    gc.unfreeze()  # Else libraries report leaks at the exit.


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return make_encoder(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="session")
def nli_encoder(tmp_path_factory):
    return make_encoder(tmp_path_factory.mktemp("nli"), "deberta-v2", ["entailment", "not_entailment"])


@pytest.fixture(scope="session")
def deberta_tokenizer(tmp_path_factory):
    """DeBERTa-v3's, with its commonest pieces and all its characters. The whole takes over a second to load."""
    saved = json.loads(Path(hf_hub_download(BASE_ENCODER, "tokenizer.json")).read_text("utf-8"))
    pieces = saved["model"]["vocab"]
    saved["model"]["vocab"] = pieces[:12_000] + [each for each in pieces[12_000:] if len(each[0]) == 1]
    folder = tmp_path_factory.mktemp("tokenizer")
    (folder / "tokenizer.json").write_text(json.dumps(saved))
    return DebertaV2Tokenizer.from_pretrained(folder)


@pytest.fixture(scope="session")
def deberta_encoder(tmp_path_factory, deberta_tokenizer):
    """A tiny NLI encoder with a real tokenizer."""
    labels = ["entailment", "not_entailment"]
    return make_encoder(tmp_path_factory.mktemp("real"), "deberta-v2", labels, deberta_tokenizer)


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
