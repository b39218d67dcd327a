"""The methods of `cosd adapt`, and its settings."""

from dataclasses import dataclass

from ...models.configuration_dan import VIEWS
from ..arguments import RunArguments

_ALIGNMENTS = ("so", "coral", "dann", "wdgrl")
METHODS = {  # name -> (alignment, views)
    "default": ("wdgrl", VIEWS[0]),
    **{alignment: (alignment, VIEWS[1]) for alignment in _ALIGNMENTS},
    **{f"d-{alignment}": (alignment, VIEWS[0]) for alignment in _ALIGNMENTS},
    "d-dann-subj": ("dann", VIEWS[2]),
    "d-dann-obj": ("dann", VIEWS[3]),
}
MIN_POSTS = 20


@dataclass(frozen=True, kw_only=True)
class DANArguments(RunArguments):
    """
    Attributes:
        method: A key of `METHODS`.
        balance: An addition to the paper; on for `default` and off otherwise.
        alpha, beta, gamma: The weights of the subjectivity, objectivity and confusion losses.
        max_posts: A larger unlabelled file is sampled down to this.
    """

    method: str = "default"
    balance: bool | None = None
    alpha: float = 0.1
    beta: float = 0.1
    gamma: float | None = None
    max_posts: int = 3000

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "method", self.method.lower())
        self.require_choice("method", METHODS)
        self.require_at_least(alpha=0, beta=0, gamma=0, max_posts=MIN_POSTS)
        if self.balance is None:
            object.__setattr__(self, "balance", self.method == "default")
