"""Whether a column that a model left out accounts for what the model found."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse, special

from q2_strain.stats.genes.mixed_model import NullModel, score_genes
from q2_strain.stats.multiple_testing import z_of

LEAST_EVIDENCE = 0.05  # the p-value under which a column is taken to go with the outcome
LINK_P_VALUE = 0.01
# The z under which no evidence is left. A measurement, unlike a study or a batch, may well be a
# second effect of the strains, so it must leave less.
LEFT_BY_LEVELS, LEFT_BY_A_MEASUREMENT = 2.3, 1.64
# A column that accounts for more of the outcome than this is the outcome under another name.
MOST_EXPLAINED = 0.9


@dataclass(frozen=True)
class Suspect:
    """A column that goes with the outcome, beside the model's own terms."""

    terms: np.ndarray  # (samples, k), centred
    in_rows: np.ndarray  # (rows, k): the same, in the independent rows of the fit
    p_value: float
    # What it predicts of the outcome, less all that the outcome and the model's terms predict of
    # that. A confounder's goes with the genes. That of a mere symptom of the outcome does not.
    link: np.ndarray  # (samples,) of length 1

    @property
    def most_z_left(self) -> float:
        is_measurement = self.terms.shape[1] == 1 and len(np.unique(self.terms)) > 3
        return LEFT_BY_A_MEASUREMENT if is_measurement else LEFT_BY_LEVELS


def as_suspect(plain: NullModel, terms: np.ndarray, whiten: sparse.csr_array) -> Suspect | None:
    """None if these terms (samples × k) do not go with the outcome, or if they decide it."""
    rest = whiten @ terms
    rest -= plain.whitened.T @ (plain.whitened @ rest)
    values, vectors = np.linalg.eigh(rest.T @ rest)
    kept = values > 1e-9 * np.einsum("ij,ij->", terms, terms)
    k, left = int(kept.sum()), len(rest) - len(plain.whitened) - int(kept.sum())
    if not k or left < 2 * k + 2:
        return None
    residual = plain.residual / np.linalg.norm(plain.residual)
    fitted = rest @ (vectors[:, kept] @ (vectors[:, kept].T @ (residual @ rest) / values[kept]))
    explained = float(fitted @ residual)
    p_value = float(special.betaincc(k / 2, left / 2, min(max(explained, 0), 1)))
    if p_value > LEAST_EVIDENCE or explained > MOST_EXPLAINED:
        return None
    link = fitted - explained * residual
    return Suspect(terms, whiten @ terms, p_value, link / np.linalg.norm(link))


def confounds(suspect: Suspect, plain: NullModel, genes: np.ndarray) -> bool:
    """Whether some of genes × samples follow the suspect, and owe their evidence to it.

    The gene that follows it most closely must have next to none left beside it. A second effect
    of the genes, such as a biomarker, also weakens their evidence, but leaves much of it.
    """
    residual = plain.residual / np.linalg.norm(plain.residual)
    with_outcome = genes @ residual
    known = np.vstack([plain.whitened, residual])
    squares = (genes - genes @ known.T @ known) ** 2
    # The larger variance: as if all rows were alike, or by those in which the link is strong.
    variance = np.maximum(squares.mean(axis=1), squares @ suspect.link**2)
    variance = np.maximum(variance, 1e-12) * len(residual) / (len(residual) - len(known))
    z = np.sign(with_outcome) * (genes @ suspect.link) / np.sqrt(variance)
    if len(genes) * special.ndtr(-z.max()) >= LINK_P_VALUE:
        return False
    closest = genes[[z.argmax()]]
    before = score_genes(plain, closest, centre=False)
    after = adjusted_p_values(plain, suspect.in_rows, closest, before)[0]
    return bool(after > 2 * special.ndtr(-suspect.most_z_left))


def adjusted_p_values(
    null: NullModel, terms: np.ndarray, genes: np.ndarray, p_values: np.ndarray
) -> np.ndarray:
    """Each gene's p-value with `terms` (samples × k) in the model too, without refitting it.

    A gene's z is scaled as its score statistic under `null` is when the terms are projected out.
    """
    explained, of_terms = genes @ null.whitened.T, null.whitened @ terms
    weighted = null.weight[:, None] * terms
    variance = (genes**2 @ null.weight - np.einsum("ij,ij->i", explained, explained)) / null.scale
    cross = (genes @ weighted - explained @ of_terms) / null.scale
    inverse = linalg.pinvh((terms.T @ weighted - of_terms.T @ of_terms) / null.scale, rtol=1e-9)
    score, terms_score = genes @ null.residual, null.residual @ terms
    left = variance - np.einsum("ij,ij->i", cross @ inverse, cross)
    unexplained = max(1 - terms_score @ inverse @ terms_score / len(terms), 1 - MOST_EXPLAINED)
    spread = np.sqrt(np.where(left > 1e-9 * variance, left * unexplained, np.inf))
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = (score - cross @ (inverse @ terms_score)) / spread / (score / np.sqrt(variance))
    z = z_of(p_values) * np.nan_to_num(ratio, posinf=1, neginf=1)
    return 2 * special.ndtr(-np.maximum(z, 0))
