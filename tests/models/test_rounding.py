import numpy as np
import pytest
import torch
from helpers import make_posts, scores_of, write_csv

import cosd_hf
from cosd_hf.loading import load_pipeline
from cosd_hf.models import acceleration, rounding
from cosd_hf.models.integers import MOSTLY_POSITIVE, SIGNED, IntegerLinear
from cosd_hf.training import rounding_check

pytestmark = pytest.mark.skipif(not acceleration._integers_work(), reason="this processor has no integer kernels")
ROWS = make_posts(60, seed=3)


@pytest.fixture(scope="module", autouse=True)
def narrow_encoders_too():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(acceleration, "LEAST_WIDTH", 0)
        yield


@pytest.fixture(scope="module")
def trained(general_start, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rounded") / "m"
    cosd_hf.train(make_posts(90), folder, start=general_start, epochs=1)
    return folder


@pytest.mark.parametrize("zero", [SIGNED, MOSTLY_POSITIVE])
def test_a_layer_is_close_to_float32_and_gives_a_row_the_same_bits_in_any_batch(zero):
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(256, 64).requires_grad_(False), torch.randn(300, 256)
    if zero == SIGNED:
        inputs[:, 7] = 200 + 10 * inputs[:, 7]  # An outlying channel, as real encoders have.
    else:
        inputs = torch.nn.functional.gelu(inputs)
    rounded = IntegerLinear([layer], zero)
    whole = rounded(inputs.clone())
    assert (whole - layer(inputs)).std() < 0.02 * layer(inputs).std(0).mean()
    assert torch.equal(torch.cat([rounded(part.clone()) for part in inputs.split([1, 2, 37, 260])]), whole)


def test_rounding_the_weights_does_not_shift_the_mean():
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(1024, 8).requires_grad_(False), torch.rand(200, 1024)
    layer.weight[:, 0] = 3  # It leaves the other weights hardly a step.
    assert (IntegerLinear([layer], MOSTLY_POSITIVE)(inputs.clone()) - layer(inputs)).mean(0).abs().max() < 0.005


def test_a_checked_model_predicts_in_integers_whatever_the_batch(trained):
    detect, exact = cosd_hf.load(trained, device="cpu"), cosd_hf.load(trained, device="cpu", exact=True)
    assert (detect.predictor.arithmetic, exact.predictor.arithmetic) == ("int8", "float32")
    scores = scores_of(detect(ROWS))
    assert 1e-5 < np.abs(scores - scores_of(exact(ROWS))).max() < 0.05
    np.testing.assert_allclose(scores_of([detect(row) for row in ROWS]), scores, atol=1e-6)
    logits = exact.model(**exact.model.collate(ROWS)).logits
    np.testing.assert_allclose(logits.softmax(1).detach(), scores_of(exact(ROWS)), atol=1e-5)


def test_near_ties_get_the_scores_of_float32_in_predictions_and_explanations(trained, monkeypatch):
    detect, exact = cosd_hf.load(trained, device="cpu"), cosd_hf.load(trained, device="cpu", exact=True)
    expected = scores_of(exact(ROWS))
    gaps = np.diff(np.log(np.sort(expected)))[:, -1]
    monkeypatch.setattr(rounding, "NEAR_TIE", np.median(gaps))
    errors = np.abs(scores_of(detect(ROWS)) - expected).max(1)[gaps.argsort()]
    assert errors[:15].max() < 2e-6 < errors[-15:].max()
    for row in (ROWS[gaps.argmin()], ROWS[gaps.argmax()]):
        result = detect(row, explain=True)
        logits = torch.tensor([*result["explanation"]["logits"].values()])
        np.testing.assert_allclose(logits.softmax(0), scores_of([result])[0], atol=2e-6)


def test_a_model_that_rounds_badly_stays_in_float32(general_start, monkeypatch):
    monkeypatch.setattr(rounding_check, "MOST_MOVED", 1e-7)
    model = cosd_hf.train(make_posts(90), start=general_start, epochs=1)
    assert load_pipeline(model, "cpu").predictor.arithmetic == "float32"


def test_training_by_other_means_withdraws_the_leave(trained):
    detect = cosd_hf.load(trained, device="cpu")
    detect(ROWS[0])
    detect.model(**detect.model.collate(ROWS)).loss.backward()
    torch.optim.SGD(detect.model.parameters(), 0.1).step()
    assert detect.predictor.arithmetic == "float32"


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU uses float16")
def test_the_command_takes_exact(trained, cosd, tmp_path):
    command = ["predict", write_csv(tmp_path / "posts.csv", ROWS), "--model", trained]
    assert cosd(*command) != cosd(*command, "--exact")
    assert cosd(*command, "--exact") == cosd(*command, "--exact")
