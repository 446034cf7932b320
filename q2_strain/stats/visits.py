"""Samples grouped by subject, and the split of their values into between and within."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from q2_strain.stats.genes.mixed_model import linear_null


@dataclass(frozen=True)
class Variances:
    """Of an outcome, beside its covariates. Each is 0 where the data cannot give it."""

    changing: float  # within the subjects whose outcome changes
    within: float  # within all subjects
    means: float  # of the subjects' means
    subject: float  # the part of that which is the subjects' own
    # Where the design fixes most means, as pairs do, they vary far less than noise would make them.
    are_means_fixed: bool

    @property
    def share_between(self) -> float:
        return self.subject / (self.subject + self.within) if self.subject else 0.0


@dataclass(frozen=True)
class Visits:
    subject: np.ndarray  # (samples,) numbered from 0, with no number unused

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.subject)

    @cached_property
    def sums(self) -> sparse.csr_array:
        """Subjects × samples: times a column, it gives each subject's sum."""
        n = len(self.subject)
        return sparse.csr_array((np.ones(n), (self.subject, np.arange(n))))

    def means(self, values: np.ndarray) -> np.ndarray:
        """From (samples, ...) to (subjects, ...)."""
        return ((self.sums @ values).T / self.counts).T

    def deviations(self, values: np.ndarray) -> np.ndarray:
        """Each value less its subject's mean, and exactly 0 if all its subject's are the same."""
        shifted = values - values[self._first[self.subject]].astype(float)
        return shifted - self.means(shifted)[self.subject]

    def changing(self, y: np.ndarray) -> tuple[np.ndarray, "Visits"]:
        """The samples of the subjects in whom y changes, and their visits."""
        rows = np.flatnonzero((self.sums @ np.abs(self.deviations(y)) > 0)[self.subject])
        return rows, Visits(np.unique(self.subject[rows], return_inverse=True)[1])

    def variances(self, x: np.ndarray, y: np.ndarray) -> Variances:
        rows, changing = self.changing(y)
        inner = None
        if len(rows):
            own = changing.deviations(x[rows]), changing.deviations(y[rows])
            inner = linear_null(*own, spent=len(changing.counts))
        outer = linear_null(self.means(x), self.means(y))
        of_changing, of_means = (fit.scale if fit else 0.0 for fit in (inner, outer))
        share = (len(rows) - len(changing.counts)) / max(len(y) - len(self.counts), 1)
        within = of_changing * share
        noise = within * np.mean(1 / self.counts)
        own_part = max(of_means - noise, 0.0)
        return Variances(of_changing, within, of_means, own_part, bool(of_means <= noise / 2))

    def whitening(
        self, x: np.ndarray, y: np.ndarray, is_discrete: bool
    ) -> tuple[sparse.csr_array, np.ndarray]:
        """A matrix (rows × samples) that leaves y's noise uncorrelated, and each row's subject.

        Its rows are contrasts within a subject, and the subjects' means. Where the design fixes
        the means, as pairs do, they are left out; so are contrasts of a label that never changes.
        """
        found, members = self.variances(x, y), self._members
        noise = found.changing if is_discrete else found.within
        blocks = []
        for own in members:
            rows = np.empty((0, len(own)))
            if noise and (np.ptp(y[own]) or not is_discrete):
                rows = linalg.helmert(len(own)) / np.sqrt(noise)
            if not found.are_means_fixed:
                spread = np.sqrt(found.subject + found.within / len(own))
                rows = np.vstack([rows, np.full(len(own), 1 / (len(own) * spread))])
            blocks.append(rows * y.std())
        owner = np.repeat(np.arange(len(members)), [len(rows) for rows in blocks])
        matrix = sparse.csc_array(sparse.block_diag(blocks))
        return sparse.csr_array(matrix[:, np.argsort(np.concatenate(members))]), owner

    def pairs(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Samples of one subject with a higher and a lower y. Each sample is in at least one."""
        above, found = self.deviations(y) > 1e-9, [np.empty((2, 0), dtype=int)]
        for own in self._members:
            high, low = own[above[own]], own[~above[own]]
            if len(high):
                count = max(len(high), len(low))
                found.append(np.array([np.resize(high, count), np.resize(low, count)]))
        higher, lower = np.hstack(found)
        return higher, lower

    @cached_property
    def _members(self) -> list[np.ndarray]:
        return np.split(np.argsort(self.subject, kind="stable"), np.cumsum(self.counts)[:-1])

    @cached_property
    def _first(self) -> np.ndarray:
        return np.unique(self.subject, return_index=True)[1]
