"""Three or more classes: with no order (`Nominal`), or from lowest to highest (`Ordinal`)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from q2_strain.stats.genes.glm import SMALLEST_WALD_CELL, GeneTests
from q2_strain.stats.genes.levels import fit_multinomial_genes, fit_ordinal_genes
from q2_strain.study.outcomes.base import Outcome
from q2_strain.study.outcomes.binary import Binary


@dataclass(frozen=True)
class _Levels(Outcome):
    levels: tuple[str, ...]  # the reference, or the lowest, first

    @property
    def labels(self) -> tuple[str, ...]:
        return self.levels

    def contrasts(self, y: pd.Series) -> dict[str, tuple[Outcome, pd.Series]]:
        return {
            level: (Binary(self.column, (level,), self.levels[:1]), y[y.isin([0, code])] / code)
            for code, level in enumerate(self.levels)
            if code
        }


@dataclass(frozen=True)
class Nominal(_Levels):
    family = "nominal"

    @property
    def coding(self) -> str:
        return f"{', '.join(self.levels[1:])}, tested jointly against {self.levels[0]}"

    @property
    def effect_name(self) -> str:
        return "Log odds ratio of\nthe clearest level"

    @property
    def n_directions(self) -> int:
        return len(self.levels) - 1

    def fit_genes(
        self, x: np.ndarray, y: np.ndarray, genes: np.ndarray, fewest: np.ndarray, threads: int
    ) -> GeneTests:
        return fit_multinomial_genes(x, y, genes, fewest < SMALLEST_WALD_CELL, threads)

    def parts(self, y: pd.Series) -> list[tuple[Outcome, pd.Series]]:
        """Each level against all that follow it. Under the null, their tests are independent."""
        return [
            (Binary(self.column, self.levels[code + 1 :], (level,)), 1.0 * (y[y >= code] > code))
            for code, level in enumerate(self.levels[:-1])
        ]


@dataclass(frozen=True)
class Ordinal(_Levels):
    family = "ordinal"

    @property
    def coding(self) -> str:
        return f"a trend from {' to '.join(self.levels)}"

    @property
    def effect_name(self) -> str:
        return "Log odds ratio of\na higher level"

    def fit_genes(
        self, x: np.ndarray, y: np.ndarray, genes: np.ndarray, fewest: np.ndarray, threads: int
    ) -> GeneTests:
        # One slope serves every level, so a thin level does not make a gene sparse.
        lowest = genes.min(axis=1, keepdims=True)
        carriers = np.count_nonzero(genes > lowest, axis=1)
        is_rare = np.minimum(carriers, len(y) - carriers) < 2 * SMALLEST_WALD_CELL
        return fit_ordinal_genes(x, y, genes, is_rare & (fewest < SMALLEST_WALD_CELL), threads)

    def scores(self, y: np.ndarray) -> np.ndarray:
        """Mid-ranks, which are the scores of the proportional-odds model's own test."""
        return stats.rankdata(y) / len(y)
