"""A training run for the tests of several processes and of resuming."""

import os
import signal

import torch
from helpers import make_posts

import cosd_hf
from cosd_hf.training.cosd import recipes
from cosd_hf.training.trainer import Trainer


def run(kind, encoder, output, **options):
    options = {"encoder": encoder, "epochs": 2, "batch_size": 15, "precision": "float32", **options}
    if kind == "cosd":
        return cosd_hf.train(make_posts(141), output, **options)
    return cosd_hf.adapt(make_posts(141), make_posts(77, ["zoos"], seed=4), output, method=kind, **options)


def main(kinds, encoder, output, kill_at=None, **options):
    """For a process of its own."""
    calls, fit_topics, step = {"topics": 0, "steps": 0}, recipes.fit_topics, Trainer._step

    def counted_topics(*arguments):
        calls["topics"] += 1
        return fit_topics(*arguments)

    def mortal_step(*arguments):
        calls["steps"] += 1
        if calls["steps"] == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)
        step(*arguments)

    recipes.fit_topics, Trainer._step = counted_topics, mortal_step
    for kind in kinds:
        model = run(kind, encoder, f"{output}/{kind}", **options)
        seen = {
            "weights": model.state_dict(),
            "world": torch.distributed.get_world_size(),
            "summary": str(model.summary),
        }
        torch.save({**seen, **calls}, f"{output}/{kind}.{torch.distributed.get_rank()}.pt")
