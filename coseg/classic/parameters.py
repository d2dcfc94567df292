"""The parameters of the classic method. It has no heavy imports: the options import it."""

import math
from dataclasses import dataclass

from cocut.models.errors import CocutError


@dataclass(frozen=True)
class Parameters:
    """The defaults are tuned; `Parameters.published()` has the values of Wang and Shen."""

    fidelity: float = 10  # λ of eq. 1: the weight of a region's initial probability
    affinity: float = 5  # the colour difference, in ΔE, at which w of eq. 1 falls to 1/e
    unary: float = 2.5  # ϵ₁ of eq. 7
    pairwise: float = 15  # ϵ₂ of eq. 7
    clique: float = 0.3  # C / N of eq. 12; 0 disables the higher-order term
    tolerance: float = 0.1  # ρ of eq. 15
    texture: float = 16  # the weight of texture, relative to mean colour, in region distances
    salience: float = 0.5  # the weight of saliency in a seeded run
    colour: float = 0.4  # the weight of the photo's colour GMMs in the final cut
    spread: bool = True  # a seeded photo's pool has all its regions, not only the marked ones
    joint: float = 0.8  # the weight of Θ_app in a pair's energy
    matching: float = 12  # the weight of Θ_match

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 <= value < math.inf:
                raise CocutError(f"{name} must be a finite number, 0 or more, not {value}")
            if value == 0 and name in ("fidelity", "affinity", "unary", "tolerance"):
                raise CocutError(f"{name} must be more than 0")
        if self.tolerance > 0.5:
            raise CocutError("tolerance must be at most 0.5, or one cut is not exact")

    @classmethod
    def published(cls) -> Parameters:
        return cls(unary=1, pairwise=30, clique=1.5, texture=0, salience=0, colour=0, spread=False)
