"""A paragraph for a paper's methods. It states only what the run knows, and leaves [brackets] for the rest."""

import json
import re
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..general import FOLDERS
from ..metrics.main_scores import shown_score
from ..models.configuration_stance import StanceConfig

_TOOL = f"cosd_hf {version('cosd-hf')}"
_REFERENCES = {
    "Angelopoulos et al., 2023": (
        "Angelopoulos, Duchi and Zrnic (2023). PPI++: Efficient Prediction-Powered Inference. arXiv:2311.01453."
    ),
    "Cheng et al., 2024": (
        "Cheng et al. (2024). CoSD: Collaborative Stance Detection with Contrastive Heterogeneous Topic Graph "
        "Learning. arXiv:2404.17609."
    ),
    "Clopper and Pearson, 1934": (
        "Clopper and Pearson (1934). The Use of Confidence or Fiducial Limits Illustrated in the Case of the "
        "Binomial. Biometrika 26(4), 404-413."
    ),
    "Laurer et al., 2023": (
        "Laurer, van Atteveldt, Casas and Welbers (2023). Building Efficient Universal Classifiers with Natural "
        "Language Inference. arXiv:2312.17543."
    ),
    "Mohammad et al., 2016": (
        "Mohammad, Kiritchenko, Sobhani, Zhu and Cherry (2016). SemEval-2016 Task 6: Detecting Stance in Tweets."
    ),
    "Wilson, 1927": (
        "Wilson (1927). Probable Inference, the Law of Succession, and Statistical Inference. Journal of the "
        "American Statistical Association 22(158), 209-212."
    ),
    "Xu et al., 2020": (
        "Xu et al. (2020). DAN: Dual-View Representation Learning for Adapting Stance Classifiers to New Domains. "
        "arXiv:2003.06514."
    ),
}
_SCORES = {
    "micro_f_avg": "an F_avg (the mean F1 of favor and against; Mohammad et al., 2016)",
    "macro_f1": "a macro F1",
    "mean_absolute_error": "a mean absolute error, in steps,",
    "weighted_kappa": "a quadratically weighted kappa",
}


def paragraph(*sentences: object) -> str:
    """Those of the sentences that apply, then a line for each work that they cite."""
    text = " ".join(str(each) for each in (*sentences, f"The analysis used {_TOOL}.") if each)
    return "\n".join([text, *(reference for cited, reference in _REFERENCES.items() if cited in text)])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def labelled(rows: int, classes: Iterable[str], config: StanceConfig | None) -> str:
    return f"We classified {counted(rows, 'text')} as {_listed(classes, 'or')} with {_model(config)}."


def scored(rows: int, scores: Mapping[str, Any], intervals: Mapping[str, Any]) -> str:
    """Takes the results of `stance_scores` and `bootstrap`."""

    def one(name: str) -> str:
        value, low, high = (shown_score((name, each)) for each in (scores[name], *intervals[name]))
        return f"{_SCORES[name]} of {value} ({low} to {high})"

    found = _listed(map(one, filter(scores.__contains__, _SCORES)), "and")
    return (
        f"Against {counted(rows, 'coded text')}, the model had {found}. In brackets are 95% bootstrap intervals, "
        "widened by adding half a hit and half a mistake to each class."
    )


def majority(most_coders: int, ties: int) -> str:
    """`most_coders` is the largest number of labels that a text has."""
    rule = (
        "A text that two coders labelled was scored only if they agreed."
        if most_coders <= 2
        else f"A text's coded label is the commonest among those of up to {most_coders:,} coders."
    )
    return rule + " Texts on which the coders were tied are the hard ones, so the scores are optimistic." * bool(ties)


def corrected(coded: int, cells: int, cells_corrected: int, uncoded: int) -> str:
    """`cells` counts the shares' targets, groups and periods. The `uncoded` among them have no estimate."""
    sample = f"{counted(coded, 'coded text')}, taken to be a random sample"
    how = (
        f"Shares were corrected for the model's errors with {sample}, by regressing the coded labels on the model's "
        "predictions (prediction-powered inference; Angelopoulos et al., 2023)."
        if cells_corrected
        else f"Shares were estimated from {sample}, without the model's predictions."
    )
    if (estimated := cells - uncoded) > 1:
        how += f" Each of {estimated:,} subsets (by target, group or period) was estimated on its own"
        alone = cells_corrected and estimated - cells_corrected
        how += f", {alone:,} of them without the correction." if alone else "."
    if uncoded:
        how += f" No share was estimated for {uncoded:,} of the {cells:,} subsets, where the sample had no text."
    return (
        f"{how} The 95% intervals are score intervals (Wilson, 1927) at the effective sample size, or exact ones "
        "(Clopper and Pearson, 1934) for rare classes. They describe these texts, and allow for no error in the coding."
    )


def left_out(counts: Mapping[str, int]) -> str:
    """Each key describes some texts, as in "without a label"."""
    found = [f"{counted(count, 'text')} {which}" for which, count in counts.items() if count]
    return f"We left out {_listed(found, 'and')}." if found else ""


def _listed(items: Iterable[str], word: str) -> str:
    *first, last = items
    return f"{', '.join(first)} {word} {last}" if first else last


def _model(config: StanceConfig | None) -> str:
    """Never a local path. A saved model's revision is the checksum in its config.json."""
    is_trained = config is not None and config.fitted_targets is not None
    if config is None or not (is_trained or config.weight_checksums or config.base_encoder):
        return "[name the model]"
    encoder = config.base_encoder or "[name the encoder]"
    encoder += " (Laurer et al., 2023)" if re.fullmatch("MoritzLaurer/.*zeroshot.*", encoder) else ""
    general = f"the general model '{config.general_model}'"
    if not (is_trained or config.weight_checksums):
        if config.general_model not in FOLDERS:
            return f"{encoder}, which we did not train"
        revision = json.loads((FOLDERS[config.general_model] / "config.json").read_text("utf-8"))["base_revision"]
        return f"{general} of {_TOOL}, an adapter on {encoder} at revision {revision[:12]}"
    kinds = {"cosd": "a CoSD model (Cheng et al., 2024)", "dan": "a DAN model (Xu et al., 2020)"}
    words = [
        kinds[config.model_type] if is_trained else "a model",
        f"derived from {general} of cosd_hf, on {encoder}" if config.general_model else f"based on {encoder}",
    ]
    if re.fullmatch(r"\w[\w.-]*/[\w.-]+", config.name_or_path) and not Path(config.name_or_path).exists():
        words.insert(0, f"{config.name_or_path},")
    checksums = " ".join(f"{each:08x}" for each in (config.weight_checksums or {}).values())
    return " ".join(words) + (f", whose saved weights have the CRC-32 {checksums}" if checksums else "")
