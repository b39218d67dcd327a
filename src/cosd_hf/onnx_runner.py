"""Running an exported graph in place of the torch model."""

from pathlib import Path
from typing import Any

import torch

from .fingerprint import fingerprint
from .models.errors import CheckpointError

ONNX_FILE = "model.onnx"


class OnnxRunner:
    """Takes a batch and gives the `logits`, `parts` and `details` that the model would."""

    def __init__(self, path: Path, model: Any) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry("session.force_spinning_stop", "1")  # Idle threads would slow the tokenizer.
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no base class.
            raise CheckpointError(f"{path} is damaged ({error}). Export the model again.") from None
        if self._session.get_modelmeta().custom_metadata_map.get("fingerprint") != fingerprint(model):
            raise CheckpointError(f"{path} was not made from the weights beside it. Export the model again.")
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._outputs = [each.name for each in self._session.get_outputs()]

    def __call__(self, batch: dict[str, torch.Tensor]) -> dict[str, Any]:
        arrays = self._session.run(None, {name: batch[name].numpy() for name in self._inputs})
        outputs = dict(zip(self._outputs, map(torch.from_numpy, arrays), strict=True))
        return {"logits": outputs.pop("logits"), "parts": outputs.pop("parts"), "details": {**batch, **outputs}}
