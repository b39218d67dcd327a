"""The repairs of `--recipe paper` matter, even to a tiny model."""

import pytest
import torch
from helpers import make_posts

import cosd_hf
from cosd_hf.training.cosd.paper import PaperObjective, Repairs
from cosd_hf.training.cosd.recipes import PaperRecipe


def trained(monkeypatch, encoder, epochs, **without):
    monkeypatch.setattr(PaperRecipe, "repairs", Repairs(**without))
    return cosd_hf.train(make_posts(120), encoder=encoder, recipe="paper", epochs=epochs, learning_rate=3e-3)


def test_it_beats_the_majority_class_only_when_repaired(monkeypatch, encoder):
    def accuracy(**without):
        return cosd_hf.evaluate(make_posts(90, seed=1), model=trained(monkeypatch, encoder, 10, **without))["accuracy"]

    as_printed = dict.fromkeys(Repairs._fields, False) | {"graph_rate": 1e-5}
    assert accuracy() > 0.8 > 0.6 > accuracy(**as_printed)  # A third by chance.


@pytest.mark.parametrize("normalised", [True, False])
def test_the_loss_stays_bounded_only_with_normalised_hops(monkeypatch, encoder, normalised):
    losses, forward = [], PaperObjective.forward

    def with_large_hops(self, *arguments):
        with torch.no_grad():  # As a wide encoder's long vectors make them.
            for weight in self.model.scorers["topic"].propagation.parameters():
                weight *= 1 if losses else 10
        losses.append(forward(self, *arguments))
        return losses[-1]

    monkeypatch.setattr(PaperObjective, "forward", with_large_hops)
    trained(monkeypatch, encoder, 1, normalised_hops=normalised)
    assert (max(losses) < 10) == normalised
