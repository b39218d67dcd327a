"""The one training loop. It alone does backward passes, precision, processes, best weights and resuming."""

import logging
import math
import os
import time
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.utils import gather_object
from torch import Tensor
from tqdm.auto import tqdm

from ..export.workspace import Workspace
from ..models.errors import StanceError
from ..models.inputs import TokenizedRows
from ..models.modeling_stance import StanceModel
from ..models.scorers import Encoded
from ..processes import join_processes
from .arguments import RunArguments
from .objective import Objective, Phase

logger = logging.getLogger(__name__)
_TOKENS_PER_PASS = {"cpu": 2048, "gpu": 8192}  # Bounds the memory of a backward pass.


class Trainer:
    def __init__(self, arguments: RunArguments, workspace: Workspace | None = None, progress: bool = True) -> None:
        self.arguments = arguments
        self.workspace = workspace or Workspace(None)
        join_processes()
        ddp = DistributedDataParallelKwargs(find_unused_parameters=True)  # Such as another phase's, or BERT's pooler.
        self.accelerator = Accelerator(kwargs_handlers=[ddp])
        self.device = self.accelerator.device
        self.progress = progress and self.accelerator.is_main_process
        # The launcher always sets this variable, and then accelerate applies its choice.
        chooses = arguments.precision == "auto" and "ACCELERATE_MIXED_PRECISION" not in os.environ
        self.bfloat16 = arguments.precision == "bfloat16" or (chooses and _is_fast_in_bfloat16(self.device))

    @property
    def precision(self) -> str:
        launched = {"no": "float32", "fp16": "float16", "bf16": "bfloat16"}
        return "bfloat16" if self.bfloat16 else launched.get(self.accelerator.mixed_precision, "mixed")

    def note(self, message: str) -> None:
        if self.progress:
            logger.info(message)

    def each_row(
        self,
        inputs: TokenizedRows,
        compute: Callable[[np.ndarray], Iterable[Any]],
        label: str,
        exact: bool = True,
        among: np.ndarray | None = None,
    ) -> list[Any]:
        """`compute(rows)` once for every row, or those `among`, shared between the processes. All get them in order."""
        batches = list(inputs.by_length(self.device, among=among))
        own = batches[self.accelerator.process_index :: self.accelerator.num_processes]
        with torch.no_grad(), self.autocast(not exact):
            results = [(rows, compute(rows)) for rows in self.bar(own, label)]
        by_row = dict(pair for batch in gather_object(results) for pair in zip(*batch, strict=True))
        return [by_row[row] for row in sorted(by_row)]

    def map_rows(
        self, inputs: TokenizedRows, compute: Callable[[np.ndarray], Tensor], *args: Any, **kwargs: Any
    ) -> Tensor:
        """The same, for results of one shape."""
        results = self.each_row(inputs, lambda rows: compute(rows).float().cpu(), *args, **kwargs)
        return torch.stack(results).to(self.device)

    def encode(self, model: StanceModel, inputs: TokenizedRows, label: str, exact: bool = True) -> Encoded:
        features = self.map_rows(inputs, lambda rows: model.encode(inputs.batch(rows, self.device)), label, exact)
        return Encoded(features, **{name: each.to(self.device) for name, each in inputs.extras.items()})

    @torch.no_grad()
    def logits(self, model: StanceModel, inputs: TokenizedRows, label: str) -> Tensor:
        return model.score(self.encode(model, inputs, label, exact=False)).logits

    def bar(self, batches: list[np.ndarray], label: str) -> tqdm:
        return tqdm(batches, label, disable=not self.progress, leave=False, delay=2, unit="batch", mininterval=1)

    def fit(self, objective: Objective) -> None:
        """Train, and leave the objective with the weights of its best epoch."""
        phases = objective.to(self.device).phases()
        weights = {name: each for name, each in objective.named_parameters() if each.requires_grad}
        optimizers = [torch.optim.AdamW(phase.groups, fused=True) for phase in phases]
        rates = [[group["lr"] for group in optimizer.param_groups] for optimizer in optimizers]
        wrapped, *optimizers = self.accelerator.prepare(objective, *optimizers)
        stateful = [*optimizers, *filter(None, [self.accelerator.scaler])]
        state = self._resume(objective.name, weights, stateful)
        per_epoch = len(objective.batches(self._random(0)))
        steps, saved_at = per_epoch * objective.epochs, time.monotonic()
        with tqdm(None, objective.name, steps, initial=state["step"], disable=not self.progress, mininterval=1) as bar:
            for epoch in range(state["step"] // per_epoch, objective.epochs):
                objective.train()
                for batch in objective.batches(self._random(epoch))[state["step"] % per_epoch :]:
                    # Seeding each step makes a resumed run repeat an unbroken one.
                    torch.manual_seed(self._random(state["step"], self.accelerator.process_index).integers(2**62))
                    for phase, optimizer, full_rates in zip(phases, optimizers, rates, strict=True):
                        for group, rate in zip(optimizer.param_groups, full_rates, strict=True):
                            group["lr"] = rate * (_warm_then_decay(state["step"], steps) if phase.decay else 1)
                        for _ in range(phase.repeats):
                            self._step(objective, wrapped, phase, optimizer, batch)
                    state["step"] += 1
                    bar.update()
                    if state["step"] % per_epoch == 0:
                        self._keep_if_best(objective, weights, state, bar)
                    if time.monotonic() - saved_at >= self.arguments.checkpoint_seconds:
                        self._checkpoint(objective.name, weights, stateful, state)
                        saved_at = time.monotonic()
        _assign(weights, state["best"])
        self.accelerator.unwrap_model(wrapped, keep_fp32_wrapper=False).eval().zero_grad()
        self.accelerator.free_memory()
        if not all(each.isfinite().all() for each in weights.values()):
            raise StanceError("Training diverged. Lower --learning-rate, or pass --precision float32.")

    def _step(self, objective: Objective, wrapped: Any, phase: Phase, optimizer: Any, batch: np.ndarray) -> None:
        processes = self.accelerator.num_processes
        own = np.array_split(batch, processes)[self.accelerator.process_index]
        # A process without rows must still take part in the exchange of gradients, with weight zero.
        own, weight = (own, processes / len(batch)) if len(own) else (batch[:1], 0.0)
        budget = _TOKENS_PER_PASS["cpu" if self.device.type == "cpu" else "gpu"]
        count = max(self.arguments.gradient_accumulation, math.ceil(objective.tokens(own) / budget))
        passes = np.array_split(own, min(count, len(own)))
        optimizer.zero_grad()
        for rows in passes:
            with nullcontext() if rows is passes[-1] else self.accelerator.no_sync(wrapped):
                with self.autocast(objective.uses_encoder):
                    loss = wrapped(rows, batch, phase.name)
                # accelerate divides by the launcher's accumulation steps; here the weights already add up to one.
                self.accelerator.backward(loss * len(rows) * weight * self.accelerator.gradient_accumulation_steps)
        if phase.clip is not None:
            self.accelerator.unscale_gradients(optimizer)
            torch.nn.utils.clip_grad_norm_([p for g in optimizer.param_groups for p in g["params"]], phase.clip)
        optimizer.step()

    def _keep_if_best(self, objective: Objective, weights: dict[str, Any], state: dict[str, Any], bar: tqdm) -> None:
        score = objective.eval().validate()
        if score is not None and score >= state["best_score"]:
            state["best_score"] = score
            state["best"] = {name: each.detach().to("cpu", copy=True) for name, each in weights.items()}
        if score is not None:
            bar.set_postfix_str(f"validation {100 * score:.1f}")

    def _checkpoint(self, name: str, weights: dict[str, Any], stateful: list[Any], state: dict[str, Any]) -> None:
        if self.accelerator.is_main_process:
            self.workspace.save_state(name, {**state, "weights": weights, "rest": [s.state_dict() for s in stateful]})

    def _resume(self, name: str, weights: dict[str, Any], stateful: list[Any]) -> dict[str, Any]:
        state = self.workspace.load_state(name)
        self.accelerator.wait_for_everyone()  # All have read it before the main process writes the next.
        if state is None:
            return {"step": 0, "best": {}, "best_score": -math.inf}
        _assign(weights, state.pop("weights"))
        for each, saved in zip(stateful, state.pop("rest"), strict=True):
            each.load_state_dict(saved)
        self.note(f"Resuming {name} at step {state['step']}.")
        return state

    def _random(self, *place: int) -> np.random.Generator:
        return np.random.default_rng([self.arguments.seed, len(place), *place])

    def autocast(self, wanted: bool) -> Any:
        return torch.autocast(self.device.type, torch.bfloat16) if wanted and self.bfloat16 else nullcontext()


def _is_fast_in_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _warm_then_decay(step: int, steps: int) -> float:
    warm = math.ceil(steps / 10)
    return min((step + 1) / warm, (steps - step) / max(steps - warm, 1))


@torch.no_grad()
def _assign(weights: dict[str, Any], values: dict[str, Tensor]) -> None:
    for name, value in values.items():
        weights[name].copy_(value)
