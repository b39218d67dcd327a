"""A model's probabilities for coded rows."""

import numpy as np
from tqdm.auto import tqdm

from ..data.examples import Example
from ..models.errors import StanceError, shown
from ..models.predictor import Predictor


def probabilities_from(predictor: Predictor, examples: list[Example]) -> np.ndarray:
    queries = [predictor.query(*each.query) for each in examples]
    predictions = tqdm(predictor.predict(queries), total=len(queries), unit="row", mininterval=1, delay=1, smoothing=0)
    rows = np.array([each.probabilities for each in predictions])
    for row in np.flatnonzero(~np.isfinite(rows).all(1)):
        raise StanceError(f"The model's scores for {shown(queries[row].text)} are not numbers. Copy or train it again.")
    return rows
