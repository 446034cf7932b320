"""Whether a column that a model left out accounts for what the model found."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from q2_strain.stats.genes.mixed_model import NullModel, score_genes

LEAST_EVIDENCE = 0.05  # the p-value under which a column is taken to go with the outcome
LINK_P_VALUE = 0.01
LEFT_P_VALUE = 0.02  # over which no evidence is left
# A column that accounts for more of the outcome than this is the outcome under another name.
MOST_EXPLAINED = 0.9


@dataclass(frozen=True)
class Suspect:
    """A column that goes with the outcome, beside the model's own terms."""

    terms: np.ndarray  # (samples, k), centred
    p_value: float
    # What it predicts of the outcome, less all that the outcome and the model's terms predict of
    # that. A confounder's goes with the genes. That of a mere symptom of the outcome does not.
    link: np.ndarray  # (samples,) of length 1


def linear_null(x: np.ndarray, y: np.ndarray) -> NullModel:
    """Least squares of y on x (samples × terms, of full rank), with no lineage term."""
    basis = np.linalg.qr(x)[0]
    residual = y - basis @ (basis.T @ y)
    scale = residual @ residual / (len(y) - x.shape[1])
    return NullModel(np.ones(len(y)), basis.T, residual / scale, scale, None, 0, 0.0)


def as_suspect(plain: NullModel, terms: np.ndarray) -> Suspect | None:
    """None if these terms (samples × k) do not go with the outcome, or if they decide it."""
    rest = terms - plain.whitened.T @ (plain.whitened @ terms)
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
    return Suspect(terms, p_value, link / np.linalg.norm(link))


def confounds(suspect: Suspect, plain: NullModel, genes: np.ndarray) -> bool:
    """Whether some of genes × samples follow the suspect, and owe their evidence to it.

    The gene that follows it most closely must have next to none left beside it. A second effect
    of the genes, such as a biomarker, also weakens their evidence, but leaves much of it.
    """
    residual = plain.residual / np.linalg.norm(plain.residual)
    with_outcome = genes @ residual
    spanned = genes @ plain.whitened.T
    left = np.einsum("ij,ij->i", genes, genes) - np.einsum("ij,ij->i", spanned, spanned)
    spread = np.sqrt(np.maximum(left - with_outcome**2, 1e-9) / (len(residual) - spanned.shape[1]))
    z = np.sign(with_outcome) * (genes @ suspect.link) / spread
    if len(genes) * special.ndtr(-z.max()) >= LINK_P_VALUE:
        return False
    closest = genes[[z.argmax()]]
    before = score_genes(plain, closest)
    return bool(adjusted_p_values(plain, suspect.terms, closest, before)[0] > LEFT_P_VALUE)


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
    z = -special.ndtri(np.maximum(p_values, 1e-300) / 2) * np.nan_to_num(ratio, posinf=1, neginf=1)
    return 2 * special.ndtr(-np.maximum(z, 0))
