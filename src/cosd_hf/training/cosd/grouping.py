"""Training posts in small groups of similar ones, so that no stored vector is a single post's."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ...data.examples import Example
from ...models.modeling_stance import StanceModel
from ..privacy import MIN_POSTS, near_copies

GROUPS_PER_TARGET = 512  # About this many at most; beyond it, groups grow instead.


def add_neighbours(model: StanceModel, nodes: Tensor, examples: Sequence[Example], target_ids: Sequence[int]) -> None:
    nodes = normalize(nodes.cpu(), dim=1)
    posts: dict[tuple[int, int], dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    first_label: dict[tuple[int, int], int] = {}  # A post in two classes' groups could be told from their difference.
    for index, post in enumerate(near_copies([each.text for each in examples])):
        target, label = target_ids[index], examples[index].label
        if first_label.setdefault((target, post), label) == label:
            posts[target, label][post].append(index)
    vectors, kinds, members = [], [], []
    for (target, label), copies in list(posts.items()):
        in_target = sum(len(posts.get((target, other), ())) for other in range(model.config.num_labels))
        size = max(MIN_POSTS, -(-in_target // GROUPS_PER_TARGET))
        rows = list(copies.values())
        own = nodes[[each[0] for each in rows]]
        for group in _bisect(own, torch.arange(len(rows)), size) if len(rows) >= MIN_POSTS else []:
            vectors.append(own[group].mean(0))
            kinds.append((target, label))
            members.append([examples[index].row - 1 for post in group.tolist() for index in rows[post]])
    if not vectors:
        return
    model.config.num_groups, model.config.num_rows = len(vectors), max(example.row for example in examples)
    neighbours = model.add_scorer("neighbours")
    neighbours.vectors.copy_(normalize(torch.stack(vectors), dim=1))
    neighbours.targets[:], neighbours.labels[:] = torch.tensor(kinds).T
    for index, rows_of_group in enumerate(members):
        neighbours.group_of_row[rows_of_group] = index


def _bisect(vectors: Tensor, chosen: Tensor, size: int) -> list[Tensor]:
    """Halve along the line between two far-apart posts until a half would be smaller than `size`."""
    if len(chosen) < 2 * size:
        return [chosen]
    own = vectors[chosen]
    one_end = own[(own @ own.mean(0)).argmin()]
    other_end = own[(own @ one_end).argmin()]
    ordered = chosen[(own @ (one_end - other_end)).argsort(stable=True)]
    middle = len(chosen) // size // 2 * size
    return _bisect(vectors, ordered[:middle], size) + _bisect(vectors, ordered[middle:], size)
