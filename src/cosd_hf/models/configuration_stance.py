"""Settings that every stance model has."""

from collections.abc import Sequence
from typing import Any, ClassVar

from transformers import AutoConfig, PreTrainedConfig

from .errors import CheckpointError, StanceError
from .labels import STANCE_IDS, STANCES

FORMAT_VERSION = 1
TASK = "stance-detection"
DEFAULT_ENCODER = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
ZERO_SHOT_HYPOTHESES = ("The author is in favor of {target}.", "The author is against {target}.")
POOLINGS = ("nli", "mean", "target_attention")


def check_hypotheses(hypotheses: Sequence[str]) -> None:
    if isinstance(hypotheses, str) or not hypotheses or any("{target}" not in each for each in hypotheses):
        raise StanceError(
            f"hypotheses: {hypotheses!r} is not a list of sentences that each contain {{target}}, "
            f"such as {list(ZERO_SHOT_HYPOTHESES)}."
        )


class StanceConfig(PreTrainedConfig):
    """
    Args:
        encoder_config: The encoder's own configuration.
        base_encoder: Its name on the Hub; `None` if it came from a folder.
        pooling: How tokens become one vector: the NLI checkpoint's own pooler, their mean, or Eq. 13.
        hypotheses: The sentences that a text is paired with, one encoder pass each. Zero-shot scoring takes two:
            for, then against.
        none_threshold: Zero-shot answers `none` when both hypotheses are less likely than this.
        stances: The labels that the model may predict.
        targets: The targets seen in training.
        max_text_length: Tokens of text and hypothesis together; the text is cut to fit.
        data_hashes: One SHA-256 for each labelled table that the model was trained on.
        asset_hashes: The SHA-256 of each file that belongs beside the weights.
        tokenizer_check: What the right tokenizer gives for a fixed sentence.
    """

    sub_configs = {"encoder_config": AutoConfig}
    keys_to_ignore_at_inference = ["features", "parts", "details"]
    remote_model: ClassVar[str]

    format_version: int = FORMAT_VERSION
    encoder_config: Any = None
    base_encoder: str | None = None
    pooling: str = "mean"
    hypotheses: Sequence[str] = ZERO_SHOT_HYPOTHESES[:1]
    none_threshold: float = 0.01
    stances: Sequence[str] = STANCES
    targets: Sequence[str] = ()
    max_text_length: int = 512
    data_hashes: Sequence[str] = ()
    asset_hashes: dict[str, str] | None = None
    tokenizer_check: Sequence[int] = ()

    def __post_init__(self, **kwargs: Any) -> None:
        self._check()
        encoder = self.encoder_config if self.encoder_config is not None else {"model_type": "bert"}
        if isinstance(encoder, dict):
            self.encoder_config = AutoConfig.for_model(**encoder)
        else:  # Wrapping a live encoder would otherwise reset its attention backend.
            kwargs.setdefault("attn_implementation", {"encoder_config": encoder._attn_implementation})
        if not __name__.startswith("transformers_modules."):
            # With the package imported, `pipeline()` must use our classes and not ask to trust the repo's copy.
            kwargs.pop("custom_pipelines", None)
        self.id2label = dict(enumerate(STANCES))
        self.label2id = dict(STANCE_IDS)
        super().__post_init__(**kwargs)

    def _check(self) -> None:
        if self.format_version > FORMAT_VERSION:
            raise CheckpointError(
                f"config.json: format version {self.format_version} is newer than this code reads "
                f"({FORMAT_VERSION}). Upgrade cosd_hf."
            )
        check_hypotheses(self.hypotheses)
        if self.pooling not in POOLINGS:
            raise StanceError(f"pooling: unknown value {self.pooling!r}. Choose one of {', '.join(POOLINGS)}.")
        if len(set(self.stances)) < 2 or not set(self.stances) <= set(STANCES):
            raise StanceError(f"stances: {self.stances!r} must be two or three of {', '.join(STANCES)}.")
        if not 0 < self.none_threshold < 1:
            raise StanceError(f"none_threshold: {self.none_threshold} must lie between 0 and 1.")

    def to_dict(self) -> dict[str, Any]:
        saved = super().to_dict()
        saved["encoder_config"].pop("_name_or_path", None)  # It may be a local path.
        saved["auto_map"] = {
            "AutoConfig": f"configuration_{self.model_type}.{type(self).__name__}",
            "AutoModel": self.remote_model,
            "AutoModelForSequenceClassification": self.remote_model,
        }
        saved["custom_pipelines"] = {
            TASK: {"impl": "pipeline_stance.StancePipeline", "pt": ["AutoModel"], "type": "text"}
        }
        return saved
