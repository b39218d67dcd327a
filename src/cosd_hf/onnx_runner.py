"""Running an exported graph in place of the torch model."""

from pathlib import Path

import torch

from .fingerprint import fingerprint, fingerprint_of_version_1
from .models.errors import CheckpointError
from .models.modeling_stance import StanceModel

ONNX_FILE = "model.onnx"


class OnnxRunner:
    """Takes a batch and gives the logits that the model would."""

    def __init__(self, folder: Path, model: StanceModel) -> None:
        import onnxruntime

        path = folder / ONNX_FILE
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry("session.force_spinning_stop", "1")  # Idle threads would slow the tokenizer.
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no base class.
            raise CheckpointError(f"{path} is damaged ({error}). Export the model again.") from None
        made_from = self._session.get_modelmeta().custom_metadata_map.get("fingerprint")
        is_version_1 = not model.config.weight_checksums
        if made_from != (fingerprint_of_version_1(folder, model) if is_version_1 else fingerprint(model)):
            raise CheckpointError(f"{path} was not made from the weights beside it. Export the model again.")
        self._inputs = [each.name for each in self._session.get_inputs()]

    def __call__(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        return torch.from_numpy(self._session.run(["logits"], {name: batch[name].numpy() for name in self._inputs})[0])
