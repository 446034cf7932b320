"""A measurement."""

from dataclasses import dataclass

import numpy as np

from q2_strain.stats.genes.glm import GeneTests, fit_linear_genes
from q2_strain.study.outcomes.base import Outcome


@dataclass(frozen=True)
class Continuous(Outcome):
    family = "continuous"
    is_discrete = False

    @property
    def labels(self) -> None:
        return None

    @property
    def coding(self) -> str:
        return "continuous"

    @property
    def effect_name(self) -> str:
        return f"Change in {self.column}"

    def fit_genes(
        self, x: np.ndarray, y: np.ndarray, genes: np.ndarray, fewest: np.ndarray, threads: int
    ) -> GeneTests:
        return fit_linear_genes(x, y, genes, threads)
