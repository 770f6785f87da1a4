"""The probability that a molecule is exactly right, from how its rivals and its image fit."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from pydantic import BaseModel
from scipy.special import expit

from afmgraph.chemistry.program import IMAGE_TERMS, NEAR_EDGE, TERMS, Structure
from afmgraph.evidence import NO_ATOM

FIT_FILE = Path(__file__).parents[1] / "models" / "decoder.json"

Features = dict[str, float]


class Fit(BaseModel):
    """The decoder's coefficients, which training/fit_decoder.py fits on simulated scans."""

    weights: dict[str, float]  # of TERMS
    exact: dict[str, float]  # of `answer_features`: the logit that an answer is right
    agrees: dict[str, float]  # of `conflict_features`: the logit that the knowledge is true
    among_candidates: dict[str, float]  # the weights of IMAGE_TERMS in that choice
    one_view: float  # their factor for a fast prediction, whose errors no other view evens out

    @property
    def term_weights(self) -> np.ndarray:
        return np.array([self.weights[name] for name in TERMS])

    def image_cost(self, structure: Structure) -> float:
        """Its cost without the prior, which says nothing among molecules that a user names."""
        # Here the knowledge is in question, so an element that it excludes counts like any other.
        weights = self.weights | {"disallowed": self.weights["element"]}
        return float([weights[name] for name in IMAGE_TERMS] @ structure.terms[: len(IMAGE_TERMS)])

    def candidate_cost(self, structure: Structure) -> float:
        """The negative logit of a placed candidate, for the softmax over all candidates."""
        weights = [self.among_candidates[name] for name in IMAGE_TERMS]
        factor = self.one_view if structure.sites.evidence.views == 1 else 1
        return factor * float(weights @ structure.terms[: len(IMAGE_TERMS)])


@cache
def shipped_fit() -> Fit:
    return Fit.model_validate_json(FIT_FILE.read_bytes())


def probability(coefficients: Mapping[str, float], features: Features) -> float:
    return float(expit(sum(coefficients.get(name, 0) * x for name, x in features.items())))


def answer_features(answer: Structure, share: float, told: str) -> Features:
    """`share` is the answer's among the structures that were ranked. `told` names the knowledge."""
    evidence, terms = answer.sites.evidence, dict(zip(TERMS, answer.terms.tolist(), strict=True))
    part = answer.parts()[0]
    misfit = sum(terms[name] for name in ("presence", "element", "disallowed", "bond"))
    share = min(max(share, 0.01), 0.998)
    return {
        "constant": 1.0,
        f"told {told}": 1.0,
        "share": float(np.log(share / (1 - share))),
        # Only a fast prediction has one. Any other stops where more would change nothing.
        "one view": float(evidence.views == 1),
        "size": float(np.log(len(part))),
        "misfit": float(np.log1p(misfit)),
        "doubt" if told in ("nothing", "elements") else "doubt, told more": _doubt(answer),
        "presence": float(np.log1p(max(terms["presence"], 0))),
        "lost": terms["lost"],
        "unseen": float(np.log1p(max(terms["unseen"], 0))),
        "geometry": float(np.log1p((terms["length"] + terms["angle"]) / len(part))),
        "at the edge": float(evidence.margins[part].min() < NEAR_EDGE),
    }


def conflict_features(told: Structure, free: Structure, fit: Fit, kind: str) -> Features:
    """How much worse the knowledge explains the image, and how clear the image is."""
    gap = max(fit.image_cost(told) - fit.image_cost(free), 0)
    return {
        "constant": 1.0,
        f"told {kind}": 1.0,
        "gap": float(np.log1p(gap)),
        "gap against doubt": float(np.log1p(gap / (1 + np.expm1(_doubt(free))))),
        "doubt": _doubt(free),
    }


def _doubt(structure: Structure) -> float:
    """From the entropy of the network's calls, between elements and between an atom and none."""
    p = structure.sites.evidence.p_elements[~structure.sites.is_lost]
    p = np.column_stack([p[:, 1:NO_ATOM], p[:, 0] + p[:, NO_ATOM]])
    return float(np.log1p(-(p * np.log(p + 1e-12)).sum()))
