"""The confusion losses. Each view has its own instance, which its examiner maximises and the view minimises."""

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid


class Alignment(nn.Module):
    """Source only: no confusion loss."""

    weight = 0.0  # The default gamma.
    examiner_steps = 0
    needs_whole_batch = False  # The other losses are means over rows, so a batch can be cut into passes.

    def __init__(self, size: int) -> None:
        super().__init__()

    def forward(self, source: Tensor, destination: Tensor) -> Tensor:
        return source.new_zeros(())

    def examiner_loss(self, source: Tensor, destination: Tensor, blend: Tensor) -> Tensor:
        """`blend` is a uniform draw for each pair of rows."""
        return -self(source, destination)


class Coral(Alignment):
    """The squared Frobenius distance of the covariances, over 4 d^2."""

    weight = 1000.0
    needs_whole_batch = True

    def forward(self, source: Tensor, destination: Tensor) -> Tensor:
        return (source.T.cov() - destination.T.cov()).square().sum() / (4 * source.shape[1] ** 2)


class Dann(Alignment):
    """The log-likelihood of a classifier of domains."""

    weight = 1.0
    examiner_steps = 5

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.examiner = nn.Sequential(nn.Linear(size, size), nn.Softplus(), nn.Linear(size, 1))

    def forward(self, source: Tensor, destination: Tensor) -> Tensor:
        return logsigmoid(self.examiner(source)).mean() + logsigmoid(-self.examiner(destination)).mean()


class Wdgrl(Dann):
    """A critic's estimate of the Wasserstein distance, with its authors' 5 steps and gradient penalty of 10."""

    weight = 0.1

    def forward(self, source: Tensor, destination: Tensor) -> Tensor:
        return self.examiner(source).mean() - self.examiner(destination).mean()

    def examiner_loss(self, source: Tensor, destination: Tensor, blend: Tensor) -> Tensor:
        between = torch.lerp(source, destination, blend[:, None]).requires_grad_()
        (slope,) = torch.autograd.grad(self.examiner(between).sum(), between, create_graph=True)
        return 10 * (slope.norm(dim=1) - 1).square().mean() - self(source, destination)


ALIGNMENTS = {"so": Alignment, "coral": Coral, "dann": Dann, "wdgrl": Wdgrl}
