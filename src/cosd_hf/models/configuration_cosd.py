"""Settings of CoSD."""

from collections.abc import Sequence

from .configuration_stance import StanceConfig
from .errors import StanceError

RECIPES = ("default", "paper", "zero-shot", "student")


class CoSDConfig(StanceConfig):
    """
    Args (besides those of `StanceConfig`):
        recipe: How the model was made, which also fixes how it scores. `default` and `paper` are trained;
            `zero-shot` asks the NLI head; a distilled `student` has a semantic score only.
        topic_targets: The targets that had enough rows for topics and neighbours.
        num_topics: H, the topics for each target and stance.
        num_hops: The hops of collaboration propagation aggregation (CPA).
        hop_size: The width of a node after each hop.
        num_groups: The stored neighbour vectors, each the mean of a group of similar posts.
        num_voters: How many of the nearest groups vote.
        num_rows: The rows of the training data, for the table that says which group each belongs to.
    """

    model_type = "cosd"
    remote_model = "modeling_cosd.CoSDForStanceDetection"

    recipe: str = "default"
    topic_targets: Sequence[str] = ()
    num_topics: int = 5
    num_hops: int = 3
    hop_size: int = 64
    num_groups: int = 0
    num_voters: int = 8
    num_rows: int = 0

    def _check(self) -> None:
        super()._check()
        if self.recipe not in RECIPES:
            raise StanceError(f"recipe: unknown value {self.recipe!r}. Choose one of {', '.join(RECIPES)}.")
        if self.recipe == "zero-shot" and len(self.hypotheses) != 2:
            raise StanceError(f"hypotheses: zero-shot takes two (for, then against), not {list(self.hypotheses)}.")
