"""Cases against controls."""

from dataclasses import dataclass

import numpy as np

from q2_strain.stats.genes.glm import SMALLEST_WALD_CELL, GeneTests, fit_logistic_genes
from q2_strain.study.outcomes.base import Outcome


@dataclass(frozen=True)
class Binary(Outcome):
    case: tuple[str, ...]
    control: tuple[str, ...]
    family = "binary"
    is_binary = True

    @property
    def labels(self) -> tuple[str, str]:
        return " or ".join(self.control), " or ".join(self.case)

    @property
    def coding(self) -> str:
        return f"{self.labels[1]} (cases) against {self.labels[0]}"

    def fit_genes(
        self, x: np.ndarray, y: np.ndarray, genes: np.ndarray, fewest: np.ndarray, threads: int
    ) -> GeneTests:
        return fit_logistic_genes(x, y, genes, fewest < SMALLEST_WALD_CELL, threads)
