"""Training posts in small groups of similar ones, so that no stored vector is a single post's."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ...data.examples import Example
from ...models.neighbours import Neighbours
from ...models.words import post_key
from .lda import MIN_POSTS

GROUPS_PER_TARGET = 512  # About this many at most; beyond it, groups grow instead.


def group_neighbours(nodes: Tensor, examples: Sequence[Example], target_ids: Sequence[int], voters: int) -> Neighbours:
    nodes = normalize(nodes.cpu(), dim=1)
    posts: dict[tuple[int, int], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, (example, target) in enumerate(zip(examples, target_ids, strict=True)):
        posts[target, example.label][post_key(example.text)].append(index)
    vectors, kinds, members = [], [], []
    for (target, label), copies in list(posts.items()):
        in_target = sum(len(posts.get((target, other), ())) for other in range(3))
        size = max(MIN_POSTS, -(-in_target // GROUPS_PER_TARGET))
        rows = list(copies.values())
        own = nodes[[each[0] for each in rows]]
        for group in _bisect(own, torch.arange(len(rows)), size) if len(rows) >= MIN_POSTS else []:
            vectors.append(own[group].mean(0))
            kinds.append((target, label))
            members.append([examples[index].row - 1 for post in group.tolist() for index in rows[post]])
    neighbours = Neighbours(len(vectors), nodes.shape[1], max(example.row for example in examples), voters)
    neighbours.vectors.copy_(normalize(torch.stack(vectors), dim=1))
    neighbours.targets, neighbours.labels = (torch.tensor(column) for column in zip(*kinds, strict=True))
    for index, rows_of_group in enumerate(members):
        neighbours.group_of_row[rows_of_group] = index
    return neighbours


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
