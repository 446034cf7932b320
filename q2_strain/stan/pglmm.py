"""The PGLMM's Stan engine."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from q2_strain.stan import runner
from q2_strain.stats.pglmm.engines import Batch, Engine, Plan, log_lik_of_draws


class StanEngine(Engine):
    max_effort = 4

    def _data(self) -> dict[str, Any]:
        problem, model = self._problem, self._model
        n_branches = len(model.branches.parent) if model.has_lineage else 0
        return {
            "n": len(problem.outcome),
            "is_binary": int(problem.is_binary),
            "outcome": problem.outcome,
            "known_offset": problem.offset,
            "n_fixed": problem.n_fixed,
            "n_groups": problem.n_groups,
            "design": problem.design,
            "has_lineage": int(model.has_lineage),
            "n_branches": n_branches,
            "parent": model.branches.parent[:n_branches].astype(int) + 1,
            "branch_length": model.branches.length[:n_branches],
            "tip_scale": model.branches.tip_scale,
            "is_dense": int(model.rotation.size > 0),
            "eigenvectors": model.rotation.T,
            **problem.priors._asdict(),
        }

    def run(self, plan: Plan) -> Iterator[Batch]:
        draws = runner.sample(
            "pglmm",
            self._data(),
            ["scales", "coefficients", "effects"],
            chains=plan.chains,
            draws=plan.draws * plan.effort,
            rng=self._rng,
            threads=self._threads,
            thin=plan.effort,
            adapt_delta=0.9 if plan.effort == 1 else 0.95,
        )
        parameters = np.concatenate([draws["scales"], draws["coefficients"]], axis=2)
        detailed = np.s_[:, plan.stride - 1 :: plan.stride]
        effects = draws["effects"][detailed]
        log_lik = log_lik_of_draws(self._model, parameters[detailed], effects, self._rng)
        yield Batch(parameters, effects, log_lik, draws.divergences)
