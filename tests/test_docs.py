"""Every `bash` and `python` block of the docs runs, on real small checkpoints. `sh` blocks set up or launch."""

import csv
import re
import shlex
import shutil
from pathlib import Path

import pytest
from transformers.pipelines import PIPELINE_REGISTRY

import cosd_hf

ROOT = Path(__file__).parents[1]
SMALL_NLI = "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33"
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if re.search("```(bash|python)", page.read_text("utf-8"))
]


@pytest.fixture
def small_default(monkeypatch):
    for module in ("cosd_hf.loading", "cosd_hf.training.arguments"):
        monkeypatch.setattr(f"{module}.DEFAULT_ENCODER", SMALL_NLI)
    monkeypatch.setitem(
        PIPELINE_REGISTRY.supported_tasks["stance-detection"], "default", {"model": (SMALL_NLI, "main")}
    )


@pytest.mark.usefixtures("small_default")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch, cosd):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names, text = {}, page.read_text("utf-8")
    for language, code in re.findall(r"```(bash|python)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                assert line.startswith("cosd ")
                cosd(*shlex.split(line, comments=True)[1:])
    assert [path for path in re.findall(r"runs/[\w.-]*\w", text) if not Path(path).exists()] == []


@pytest.mark.usefixtures("small_default")
def test_zero_shot_on_a_real_checkpoint_finds_all_three_stances():
    scores = cosd_hf.evaluate(ROOT / "examples" / "coded.csv")
    assert scores["micro_f_avg"] > 0.7
    assert scores["per_class"]["none"]["recall"] > 0.3


@pytest.mark.parametrize("swapped", [False, True])
def test_a_tiny_run_states_its_doubt_and_notices_swapped_labels(small_default, swapped):
    names = {"favor": "against", "against": "favor"} if swapped else {}
    with (ROOT / "examples" / "coded.csv").open(encoding="utf-8") as file:
        rows = [{**row, "stance": names.get(row["stance"], row["stance"])} for row in csv.DictReader(file)]
    card = cosd_hf.train(rows, epochs=1).card
    assert "may be off by about 33 points" in card
    assert ("labels are not swapped" in card) == swapped


def test_the_readmes_first_command(cosd, small_default):
    command = re.search(r"^python run\.py (predict \S+)", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE)[
        1
    ].split()
    rows = cosd(command[0], ROOT / command[1]).splitlines()
    assert ",favor," in rows[1]
    assert ",against," in rows[2]


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            linked = page.parent / path if path else page
            assert linked.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
                assert anchor in [each.lower().replace(" ", "-") for each in headings], (page.name, anchor)
