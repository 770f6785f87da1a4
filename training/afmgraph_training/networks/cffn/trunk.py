"""The 2D half of CFFN, a Pathfinder Discovery Network, and its fusions with the 3D half."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from afmgraph.properties.inputs import ATOM_FEATURES, BOND_FEATURES, BOND_TYPES, ELEMENTS, GROUPS
from afmgraph_training.networks.cffn.settings import Settings
from afmgraph_training.networks.cffn.stereo import Pairs, State, StereoLayer, StereoStart

_PATHS = 4

_OF_ELEMENT = len(ELEMENTS) + len(GROUPS)  # the first features, which need no bonds
_EVEN = len(ATOM_FEATURES) - 1  # all but R/S


class PlanarLayer(nn.Module):
    """The paper's equations 16 and 17, with `_PATHS` learnt graphs that share out the channels.

    Each bond feature is one adjacency matrix. So is each element, for the bonds that end in it.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.of_bonds = nn.Parameter(torch.randn(_PATHS, len(BOND_FEATURES)))
        self.of_ends = nn.Linear(len(ELEMENTS), _PATHS, bias=False)
        self.norm = nn.LayerNorm(width)
        self.convolve = nn.Linear(width, width)
        self.out = nn.Linear(width, width)

    def forward(self, states: Tensor, elements: Tensor, bonds: Tensor) -> Tensor:
        """`states`: (batch, n, width). `elements`: (batch, n, ELEMENTS), one-hot.

        `bonds`: (batch, BOND_FEATURES, n, n).
        """
        batch, atoms, _ = states.shape
        ends = self.of_ends(elements).transpose(1, 2)
        summed = (self.of_bonds @ bonds.flatten(2)).reshape(batch, _PATHS, atoms, atoms)
        bonded = 2 * bonds[:, : len(BOND_TYPES)].sum(1, keepdim=True)
        graphs = (summed + ends[:, :, None] + ends[..., None]).sigmoid() * bonded
        # D^-1/2 (G + I) D^-1/2 X W
        scales = (1 + graphs.sum(-1, keepdim=True)).rsqrt()
        mixed = self.convolve(self.norm(states))
        mixed = scales * mixed.reshape(batch, atoms, _PATHS, -1).transpose(1, 2)
        mixed = (scales * (mixed + (graphs @ mixed))).transpose(1, 2).flatten(2)
        return states + self.out(functional.silu(mixed))


class Trunk(nn.Module):
    """By `fusion`:

    zipper: a 2D and a 3D layer take turns on the same atom states.
    3d-only: 3D layers, which are told nothing but elements and positions.
    early: 3D layers, whose first atom and edge states hold the 2D features.
    intermediate: the 2D layers run on their own, and their result joins the 3D ones half way.
    late: both run on their own, and are added just before the linear heads.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.fusion = fusion = settings.fusion
        width, layers = settings.width, range(settings.layers)
        self.embed = _embedding(_EVEN if fusion in ("zipper", "early") else _OF_ELEMENT, width)
        self.start = StereoStart(settings)
        self.stereo = nn.ModuleList(StereoLayer(settings) for _ in layers)
        self.finish = _finish(width)
        if fusion in ("zipper", "intermediate", "late"):
            self.planar = nn.ModuleList(PlanarLayer(width) for _ in layers)
        if fusion in ("intermediate", "late"):
            self.embed_planar, self.finish_planar = _embedding(_EVEN, width), _finish(width)
        if fusion == "early":
            self.embed_bonds = _embedding(len(BOND_FEATURES), settings.edge_channels)
        self.rs = nn.Parameter(torch.randn(settings.edge_channels)) if settings.rs_feature else None

    def forward(self, atoms: Tensor, bonds: Tensor, pairs: Pairs) -> State:
        elements = atoms[..., : len(ELEMENTS)]
        first = self.embed(atoms[..., : self.embed.in_features])
        edges, vectors = self.start(first, pairs)
        if self.fusion == "early":
            edges = edges + self.embed_bonds(bonds)
        hands = 0 * edges[:, :, 0] if self.rs is None else atoms[..., _EVEN:] * self.rs
        bonds = bonds.permute(0, 3, 1, 2).contiguous()
        state = State(first, vectors, hands, edges)

        if self.fusion in ("intermediate", "late"):
            apart = self.embed_planar(atoms[..., :_EVEN])
            for planar in self.planar:
                apart = planar(apart, elements, bonds)
            apart = self.finish_planar(apart)
        for index, stereo in enumerate(self.stereo):
            if self.fusion == "zipper":
                state = state._replace(atoms=self.planar[index](state.atoms, elements, bonds))
            elif self.fusion == "intermediate" and index == len(self.stereo) // 2:
                state = state._replace(atoms=state.atoms + apart)
            state = stereo(state, pairs)
        last = self.finish(state.atoms)
        return state._replace(atoms=last + apart if self.fusion == "late" else last)


def _embedding(features: int, width: int) -> nn.Linear:
    layer = nn.Linear(features, width, bias=False)
    nn.init.normal_(layer.weight, std=0.4)
    return layer


def _finish(width: int) -> nn.Module:
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU())
