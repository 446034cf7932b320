"""The penalised likelihood of one gene, with its gradient and Hessian.

A genome has the gene with probability π = expit(design · β). If it does, the gene is seen with
probability f = expit(basis · γ); if not, with probability ε. The parameters are θ = (β, γ).
Matrices hold one row for each parameter, so that the inner loops run along memory.
"""

import math
from typing import NamedTuple

import numpy as np

from q2_strain.runtime.compiled import inner_kernel, kernel
from q2_strain.stats.cholesky import cholesky
from q2_strain.stats.loops import combine, dot, gather, vector_exp, weighted_dot

ISOTONIC_SCALE = 50.0
LARGEST_LOGIT = 100.0


class Model(NamedTuple):
    """All that the genes of a species share."""

    design: np.ndarray  # (p, genomes)
    rows: np.ndarray  # (p, distinct): the design's distinct rows, often just one for each group
    row_counts: np.ndarray  # (distinct,)
    row_of: np.ndarray  # (genomes,)
    basis: np.ndarray  # (m, genomes), the constant first
    epsilon: np.ndarray  # (genomes,)
    firth: bool
    isotonic: bool


class Terms(NamedTuple):
    """What `objective` leaves for `derivatives`, and room for the latter to work in."""

    by_row: np.ndarray  # (5, distinct)
    by_genome: np.ndarray  # (10, genomes)
    root: np.ndarray  # (p, p): the Cholesky factor of XᵀWX
    whitened: np.ndarray  # (p, distinct)
    slices: np.ndarray  # (p,)


PRESENT, ABSENT, ROW_WEIGHT, ROW_SLOPE, ROW_WORK = range(5)
LOGIT, ODDS, PRIOR, POSTERIOR, SCORE_BETA, SCORE_GAMMA, BETA_BETA, BETA_GAMMA, GAMMA_GAMMA, WORK = (
    range(10)
)


@kernel
def new_terms(model: Model) -> Terms:
    p, distinct = model.rows.shape
    return Terms(
        np.empty((5, distinct)),
        np.empty((10, len(model.row_of))),
        np.empty((p, p)),
        np.empty((p, distinct)),
        np.empty(p),
    )


@inner_kernel
def objective(
    model: Model, basis: np.ndarray, seen: np.ndarray, theta: np.ndarray, terms: Terms
) -> float:
    """F at θ, whose γ weighs the leading rows of `basis`. `seen` holds 0.0 and 1.0."""
    p = len(model.rows)
    present, absent = terms.by_row[PRESENT], terms.by_row[ABSENT]
    combine(model.rows, theta[:p], present)
    for r in range(len(present)):
        odds = math.exp(min(max(present[r], -LARGEST_LOGIT), LARGEST_LOGIT))
        absent[r] = 1 / (1 + odds)
        present[r] = odds * absent[r]

    logit, against = terms.by_genome[LOGIT], terms.by_genome[ODDS]
    prior, posterior = terms.by_genome[PRIOR], terms.by_genome[POSTERIOR]
    combine(basis, theta[p:], logit)
    for i in range(len(seen)):
        # The odds, if the gene is present, against what was observed.
        exponent = (1 - 2 * seen[i]) * logit[i]
        against[i] = vector_exp(min(max(exponent, -LARGEST_LOGIT), LARGEST_LOGIT))
    # Kept apart from the look-ups and the running product, the divisions vectorise.
    chance, epsilon, row_of = terms.by_genome[WORK], model.epsilon, model.row_of
    for i in range(len(seen)):
        prior[i], chance[i] = present[row_of[i]], absent[row_of[i]]
    for i in range(len(seen)):
        with_gene = prior[i] / (1 + against[i])
        chance[i] = with_gene + chance[i] * (1 - seen[i] + (2 * seen[i] - 1) * epsilon[i])
        posterior[i] = with_gene / chance[i]
    value, product = 0.0, 1.0
    for i in range(len(seen)):
        value, product = gather(value, product, chance[i])

    if model.isotonic:
        for i in range(len(seen)):
            value -= math.cosh((logit[i] / ISOTONIC_SCALE) ** 2) - 1
    if model.firth:
        weight = terms.by_row[ROW_WEIGHT]
        for r in range(len(weight)):
            weight[r] = model.row_counts[r] * present[r] * absent[r]
        for j in range(p):
            for k in range(j + 1):
                terms.root[j, k] = weighted_dot(weight, model.rows[j], model.rows[k])
        if not cholesky(terms.root, terms.root, p):
            return -math.inf
        for j in range(p):
            value, product = gather(value, product, terms.root[j, j])
    return value + math.log(product)


@inner_kernel
def derivatives(
    model: Model,
    basis: np.ndarray,
    seen: np.ndarray,
    terms: Terms,
    gradient: np.ndarray,
    curvature: np.ndarray,
) -> None:
    """The gradient, and the lower triangle of minus the Hessian, where `objective` last stood."""
    work = terms.by_genome
    for i in range(len(seen)):
        prior, posterior = work[PRIOR, i], work[POSTERIOR, i]
        agree = 1 / (1 + work[ODDS, i])
        disagree = work[ODDS, i] * agree
        residual = (2 * seen[i] - 1) * disagree
        doubt = posterior * (1 - posterior)
        work[SCORE_BETA, i] = posterior - prior
        work[SCORE_GAMMA, i] = posterior * residual
        work[BETA_BETA, i] = prior * (1 - prior) - doubt
        work[BETA_GAMMA, i] = -doubt * residual
        work[GAMMA_GAMMA, i] = disagree * (posterior * agree - doubt * disagree)
    if model.isotonic:
        for i in range(len(seen)):
            scaled = work[LOGIT, i] / ISOTONIC_SCALE
            square = scaled * scaled
            sinh = math.sinh(square)
            cosh = math.sqrt(1 + sinh * sinh)
            work[SCORE_GAMMA, i] -= 2 * scaled * sinh / ISOTONIC_SCALE
            work[GAMMA_GAMMA, i] += (2 * sinh + 4 * square * cosh) / ISOTONIC_SCALE**2

    design, p = model.design, len(model.design)
    for j in range(p):
        gradient[j] = dot(work[SCORE_BETA], design[j])
        for k in range(j + 1):
            curvature[j, k] = weighted_dot(work[BETA_BETA], design[j], design[k])
    for j in range(len(gradient) - p):
        gradient[p + j] = dot(work[SCORE_GAMMA], basis[j])
        for k in range(p):
            curvature[p + j, k] = weighted_dot(work[BETA_GAMMA], basis[j], design[k])
        for k in range(j + 1):
            curvature[p + j, p + k] = weighted_dot(work[GAMMA_GAMMA], basis[j], basis[k])
    if model.firth:
        add_firth_derivatives(model.rows, terms, gradient, curvature)


@inner_kernel
def add_firth_derivatives(
    rows: np.ndarray, terms: Terms, gradient: np.ndarray, curvature: np.ndarray
) -> None:
    """Those of ½ log det(XᵀWX), through the rows whitened by its Cholesky factor."""
    p, distinct = rows.shape
    present, absent = terms.by_row[PRESENT], terms.by_row[ABSENT]
    weight, slope, work = terms.by_row[ROW_WEIGHT], terms.by_row[ROW_SLOPE], terms.by_row[ROW_WORK]
    whitened = terms.whitened
    for r in range(distinct):
        slope[r] = weight[r] * (absent[r] - present[r])
        work[r] = 0.0
    for j in range(p):
        for r in range(distinct):
            whitened[j, r] = rows[j, r]
        for k in range(j):
            factor = terms.root[j, k]
            for r in range(distinct):
                whitened[j, r] -= factor * whitened[k, r]
        factor = 1 / terms.root[j, j]
        for r in range(distinct):
            whitened[j, r] *= factor
            work[r] += 0.5 * whitened[j, r] ** 2

    for j in range(p):
        gradient[j] += weighted_dot(work, slope, rows[j])
    for r in range(distinct):
        work[r] *= weight[r] * (1 - 6 * present[r] * absent[r])
    for j in range(p):
        for k in range(j + 1):
            curvature[j, k] -= weighted_dot(work, rows[j], rows[k])

    # ½ tr(A_j A_k), where A_j is the whitened derivative of XᵀWX, one element of A at a time.
    for a in range(p):
        for b in range(a + 1):
            for r in range(distinct):
                work[r] = slope[r] * whitened[a, r] * whitened[b, r]
            for j in range(p):
                terms.slices[j] = dot(work, rows[j])
            share = 0.5 if a == b else 1.0
            for j in range(p):
                for k in range(j + 1):
                    curvature[j, k] += share * terms.slices[j] * terms.slices[k]
