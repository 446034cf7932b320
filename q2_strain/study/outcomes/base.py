"""What every kind of outcome tells the models and reports about itself."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from q2_strain.stats.genes.glm import GeneTests


@dataclass(frozen=True)
class Outcome(ABC):
    """A discrete outcome's values, y, are its labels' positions: 0, 1, 2, …"""

    column: str
    family: ClassVar[str]
    is_discrete: ClassVar[bool] = True
    is_binary: ClassVar[bool] = False

    @property
    @abstractmethod
    def labels(self) -> tuple[str, ...] | None:
        """The name of each value of y. None if y is a measurement."""

    @property
    @abstractmethod
    def coding(self) -> str:
        """How it was coded, as the end of a sentence."""

    @property
    def effect_name(self) -> str:
        return "Log odds ratio"

    @property
    def n_directions(self) -> int:
        """How many `parts` it has."""
        return 1

    @abstractmethod
    def fit_genes(
        self, x: np.ndarray, y: np.ndarray, genes: np.ndarray, fewest: np.ndarray, threads: int
    ) -> GeneTests:
        """Regress y on x (samples × terms) and each row of genes × samples in turn.

        `fewest` is each gene's smallest count in its table of carriage against y.
        """

    def scores(self, y: np.ndarray) -> np.ndarray:
        """y as the numbers that a linear test of it should use."""
        return y

    def parts(self, y: pd.Series) -> list[tuple["Outcome", pd.Series]]:
        """Independent questions, each along one direction, that together are this outcome's."""
        return [(self, y)]

    def contrasts(self, y: pd.Series) -> dict[str, tuple["Outcome", pd.Series]]:
        """Each further level against the reference, where there are more than two."""
        return {}

    def record(self) -> dict[str, Any]:
        """The `outcome` entry of run.json."""
        return {"column": self.column, "family": self.family, "case": (), "control": ()} | asdict(
            self
        )
