"""A long text is learnt from by one passage. No label helps to choose it, so validation rows stay fair."""

from collections.abc import Callable, Iterable, Sequence

from tqdm.auto import tqdm

from ..data.examples import Example
from ..models.inputs import Query
from ..models.modeling_stance import StanceModel
from ..models.predictor import Predictor
from ..models.windows import Span, span_of, windows_of
from ..models.words import words_of


def decisive_passage(predictor: Predictor, query: Query) -> Span:
    (prediction,) = predictor.predict([query])
    return (0, len(query.text)) if prediction.reading is None else prediction.reading.evidence


def passage_on_target(predictor: Predictor, query: Query) -> Span:
    """For a model that knows nothing yet: the first window that shares the most letters of the target's words."""
    (sentences, size), wanted = predictor.sentences(query), set(words_of(query.target))
    spans = [span_of(sentences, each) for each in windows_of(sentences, size)]
    return max(spans, key=lambda span: sum(map(len, wanted.intersection(words_of(query.text[slice(*span)])))))


def shortened(
    model: StanceModel, examples: Sequence[Example], choose: Callable[[Predictor, Query], Span], is_long: Iterable[bool]
) -> list[Example]:
    predictor, modes = Predictor(model), {module: module.training for module in model.modules()}
    examples, rows = list(examples), [row for row, long in enumerate(is_long) if long]
    for row in tqdm(rows, "reading long texts", leave=False, delay=2, unit="text", mininterval=1):
        example = examples[row]
        examples[row] = example._replace(text=example.text[slice(*choose(predictor, example.query))])
    for module, mode in modes.items():  # Predicting turns dropout off.
        module.training = mode
    return examples
