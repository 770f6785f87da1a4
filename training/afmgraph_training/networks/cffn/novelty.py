"""How far an atom's last state lies from those of the training atoms."""

import torch
from torch import Tensor, nn

PROTOTYPES = 256
_RIDGE = 1e-3  # of the mean variance
_STEPS = 6  # of k-means
_FLOOR = 1e-4  # float32 leaves a squared distance no finer


class Novelty(nn.Module):
    """The Mahalanobis distance to the nearest k-means centre, as an RMS over the channels."""

    mean: Tensor  # (width,)
    whitening: Tensor  # (width, width)
    prototypes: Tensor  # (PROTOTYPES, width), whitened

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("whitening", torch.eye(width))
        self.register_buffer("prototypes", torch.zeros(PROTOTYPES, width))

    def forward(self, states: Tensor) -> Tensor:
        """(..., width) → (...)."""
        squares = self._squares((states - self.mean) @ self.whitening).amin(-1)
        return (squares / len(self.mean)).clamp(min=_FLOOR).sqrt()

    @torch.no_grad()
    def fit(self, states: Tensor) -> None:
        """`states`: (atoms, width). Matrices are rounded to the float16 that files store."""
        self.mean = states.mean(0)
        variances, axes = torch.linalg.eigh(states.double().T.cov())
        self.whitening = (axes * (variances + _RIDGE * variances.mean()).rsqrt()).half().float()
        points = (states - self.mean) @ self.whitening
        seeded = torch.Generator().manual_seed(0)
        # k-means++ seeding, so that rare kinds of atom get centres too.
        odds, norms = torch.full((len(points),), 1e9), (points * points).sum(1)
        for row in range(PROTOTYPES):
            centre = self.prototypes[row] = points[torch.multinomial(odds, 1, generator=seeded)[0]]
            squares = norms - 2 * points @ centre + centre @ centre
            odds = odds.minimum(squares.clamp(min=_FLOOR).cpu())
        for _ in range(_STEPS):
            nearest = self._squares(points).argmin(1)
            sums = self.prototypes.index_add(0, nearest, points)  # no cluster is empty
            self.prototypes = sums / (1 + nearest.bincount(minlength=PROTOTYPES))[:, None]
        self.prototypes = self.prototypes.half().float()

    def _squares(self, points: Tensor) -> Tensor:
        own, theirs = (points * points).sum(-1, keepdim=True), (self.prototypes**2).sum(1)
        return own - 2 * points @ self.prototypes.T + theirs
