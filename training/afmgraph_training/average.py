"""An exponential moving average of the weights, which does what annealing would, at any moment."""

import torch
from torch import Tensor, nn

AVERAGE = "average."  # the prefix of its tensors in an optimiser's state
_SHARE = 0.15  # of a stage's steps so far, over which the mean extends
_LONGEST = 2000  # steps


class Average:
    """Over the parameters and the batch statistics of `networks`."""

    def __init__(self, networks: nn.Module, stored: dict[str, Tensor]) -> None:
        self._live = {k: v for k, v in networks.state_dict().items() if v.is_floating_point()}
        self._means = {
            name: stored.get(AVERAGE + name, tensor).to(tensor.device, copy=True)
            for name, tensor in self._live.items()
        }

    @torch.no_grad()
    def update(self, steps: float) -> None:
        """Count the present weights, `steps` into the stage."""
        weight = 1 / min(1 + _SHARE * steps, _LONGEST)
        torch._foreach_lerp_([*self._means.values()], [*self._live.values()], weight)

    @torch.no_grad()
    def adopt(self) -> None:
        """Give the networks their mean."""
        for name, tensor in self._live.items():
            tensor.copy_(self._means[name])

    def state(self) -> dict[str, Tensor]:
        return {AVERAGE + name: mean for name, mean in self._means.items()}
