"""Every `bash` and `python` block of the docs runs, on real encoders. `sh` blocks set up or launch."""

import csv
import functools
import io
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

import cosd_hf
from cosd_hf.general import cut_encoder, load_general
from cosd_hf.training import distillation
from cosd_hf.training.start import Start

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"```(bash|python)\n(.*?)```", re.DOTALL)
STATE_LABELS = ("README.md", "predict.md")


@pytest.fixture(scope="module")
def small_encoder(tmp_path_factory, deberta_tokenizer):
    """The students' usual encoder, cut down."""
    folder = tmp_path_factory.mktemp("small")
    network = cut_encoder(distillation.STUDENT_ENCODER, "main", [0, 1]).network
    network.resize_token_embeddings(len(deberta_tokenizer))
    network.save_pretrained(folder)
    deberta_tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture
def small_models(small_encoder, monkeypatch):
    """For the pages that mostly train, which would take minutes with a shipped model."""

    def load(folder, **_):
        model = Start.load(None, small_encoder).model_for(cosd_hf.LabelSet(), None, general_model=folder.name)
        model.scorers["semantic"].classifier.bias.data[:2] += 1  # An NLI head leans to `none`.
        return model

    monkeypatch.setattr(cosd_hf.loading, "load_general", load)
    monkeypatch.setattr(distillation, "STUDENT_ENCODER", small_encoder)


@pytest.fixture(scope="module")
def load_once():
    load = functools.cache(load_general)
    yield load
    load.cache_clear()


@pytest.fixture
def shipped_models(load_once, monkeypatch):
    """For tests that only predict, and so can share them."""
    monkeypatch.setattr(cosd_hf.loading, "load_general", lambda folder, **_: load_once(folder))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_examples_run(page, tmp_path, monkeypatch, cosd, request):
    request.getfixturevalue("shipped_models" if page.name in STATE_LABELS else "small_models")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names, blocks = {}, BLOCK.findall(page.read_text("utf-8"))
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                assert line.startswith("cosd ")
                cosd(*shlex.split(line, comments=True)[1:])
    assert [path for _, code in blocks for path in re.findall(r"runs/[\w.-]*\w", code) if not Path(path).exists()] == []
    shutil.rmtree(tmp_path / "runs", ignore_errors=True)  # Models are large.


def test_the_readmes_first_command(cosd, shipped_models):
    command = re.search(r"^python run\.py (predict) (\S+)", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE)
    rows = csv.DictReader(io.StringIO(cosd(command[1], ROOT / command[2])))
    assert [row["predicted_stance"] for row in rows] == ["favor", "against", "none"] * 2


def test_the_label_of_every_example(shipped_models):
    stated = {
        ("Turbines ruin the coast.", "wind power"): "against",
        ("More turbines, please!", "wind power"): "favor",
        ("Wind farms are a waste of money.", "wind power"): "against",
        ("Cycling is safe at last.", "bike lanes"): "favor",
    }
    results = cosd_hf.load()([{"text": text, "target": target} for text, target in stated])
    assert [result["label"] for result in results] == list(stated.values())


def test_a_tiny_run_states_its_doubt_and_notices_swapped_labels():
    with (ROOT / "examples" / "coded.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    card = cosd_hf.train(rows, start="fast", epochs=1, labels="favor=against,against=favor").card
    assert "these scores may be off by about" in card
    assert "labels are not swapped" in card


def test_the_reference_is_that_of_todays_code():
    written = runpy.run_path(str(ROOT / "scripts/docs/reference.py"))["page"]()
    assert written == (ROOT / "docs/reference.md").read_text("utf-8"), "Run python scripts/docs/reference.py."


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            linked = page.parent / path if path else page
            assert linked.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], (
                    page.name
                )
