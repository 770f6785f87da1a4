"""Muon for the hidden layers and AdamW for the rest, behind one small interface."""

from collections import defaultdict

import torch
from torch import Tensor, nn

_MOMENTUM = 0.95
_WEIGHT_DECAY = 0.05
_SMALLEST_MATRIX = 32  # narrower layers are inputs and outputs, which Adam suits better


class Optimiser:
    """Muon (Jordan et al., 2024) steps along the orthogonalised momentum of each weight matrix.

    `torch.optim.Muon` takes no convolutions, and launches its kernels one matrix at a time.
    """

    def __init__(self, module: nn.Module, method: str, bfloat16: bool = False) -> None:
        self._precision = torch.bfloat16 if bfloat16 else torch.float32
        self.parameters = list(module.parameters())
        self._matrices: dict[str, list[Tensor]] = defaultdict(list)
        rest = []
        for weight in self.parameters:
            rows, columns = len(weight), weight[0].numel()
            if method == "muon" and min(rows, columns) >= _SMALLEST_MATRIX:
                self._matrices[f"{rows}x{columns}"].append(weight)
            else:
                rest.append(weight)
        self._momenta = {
            shape: torch.zeros_like(_stack(group)) for shape, group in self._matrices.items()
        }
        self._adam = torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=0, fused=True)

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        nn.utils.clip_grad_norm_(self.parameters, 5.0)
        self._adam.param_groups[0]["lr"] = learning_rate
        self._adam.step()
        for shape, group in self._matrices.items():
            gradients = _stack([torch.zeros_like(w) if w.grad is None else w.grad for w in group])
            momenta = self._momenta[shape].lerp_(gradients, 1 - _MOMENTUM)
            # Scaled to the size of an AdamW step, so that one learning rate serves both.
            size = 0.2 * max(momenta.shape[1:]) ** 0.5
            updates = _orthogonalised(gradients.lerp_(momenta, _MOMENTUM), self._precision)
            for weight, update in zip(group, updates, strict=True):
                weight.mul_(1 - learning_rate * _WEIGHT_DECAY)
                weight.sub_(update.reshape(weight.shape), alpha=learning_rate * size)
        for weight in self.parameters:
            weight.grad = None

    def state(self) -> dict[str, Tensor]:
        adam = self._adam.state_dict()["state"]
        return {f"muon.{shape}": momenta for shape, momenta in self._momenta.items()} | {
            f"adam.{index}.{name}": tensor
            for index, named in adam.items()
            for name, tensor in named.items()
        }

    def restore(self, state: dict[str, Tensor]) -> None:
        adam: dict[int, dict[str, Tensor]] = defaultdict(dict)
        rest = self._adam.param_groups[0]["params"]
        for key, tensor in state.items():
            method, which, *name = key.split(".")
            if method == "muon":
                self._momenta[which].copy_(tensor)
            elif method == "adam":
                # Fused Adam needs its moments in the weight's own memory layout.
                like = rest[int(which)] if tensor.ndim else tensor
                adam[int(which)][name[0]] = torch.empty_like(like).copy_(tensor)
        self._adam.load_state_dict(self._adam.state_dict() | {"state": adam})


def _stack(weights: list[Tensor]) -> Tensor:
    return torch.stack([weight.detach() for weight in weights]).flatten(2)


def _orthogonalised(matrices: Tensor, precision: torch.dtype) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT, precision).mT
    x = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(precision)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return x
