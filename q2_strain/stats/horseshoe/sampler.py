"""The native engine: exact MCMC, at O(samples × genes) a sweep."""

import numpy as np

from q2_strain.runtime.compiled import kernel
from q2_strain.runtime.positions import chunks
from q2_strain.runtime.threads import map_threads
from q2_strain.stats.horseshoe.effects import (
    largest_genes,
    swap_with_relatives,
    update_genes,
    update_together,
)
from q2_strain.stats.horseshoe.problem import (
    SIGMA,
    SLAB,
    T_DEGREES,
    T_SCALE,
    TAU,
    Chain,
    Problem,
    Regression,
    prepare,
    start_chain,
)
from q2_strain.stats.horseshoe.rows import subtract
from q2_strain.stats.horseshoe.scales import (
    amplify,
    trade_tau_for_slab,
    update_sigma,
    update_slab,
    update_tau,
)
from q2_strain.stats.loops import assign
from q2_strain.stats.polya_gamma import draw_polya_gamma
from q2_strain.stats.posterior import Draws

# A round is one sweep over every gene, and then sweeps over the few that the data can see.
# The fewer the samples, the less those save, and the fewer are needed.
FEWEST_SWEEPS, MOST_SWEEPS, SAMPLES_PER_SWEEP = 4, 8, 18
WARM_UP_ROUNDS = 200
TAU_MOVES = 2
# Single-precision residuals are rebuilt this often, long before their rounding could matter.
SWEEPS_BETWEEN_REBUILDS = 64
# Kernels return to Python after about this many multiplications, so that Ctrl-C is heard.
WORK_PER_CALL = 2e9


@kernel
def _rebuild_residual(problem: Problem, chain: Chain) -> None:
    assign(chain.residual, chain.response)
    for gene in range(len(chain.effects)):
        subtract(chain.residual, chain.effects[gene], problem.genes[gene])
    for term in range(len(chain.fixed)):
        subtract(chain.residual, chain.fixed[term], problem.fixed[term])


@kernel
def _update_weights(problem: Problem, chain: Chain, rng: np.random.Generator) -> None:
    """Draw what makes the model Gaussian: the samples' weights, and the intercept prior's."""
    n_samples = len(problem.outcome)
    for sample in range(n_samples):
        predictor = np.float64(chain.response[sample] - chain.residual[sample])
        if problem.binary:
            weight = draw_polya_gamma(rng, predictor)
            response = (problem.outcome[sample] - 0.5) / weight
        else:
            weight, response = chain.scales[SIGMA] ** -2, problem.outcome[sample]
        chain.weights[sample], chain.response[sample] = weight, response
        chain.residual[sample] = response - predictor
    rate = 0.5 * (T_DEGREES * T_SCALE**2 + chain.residual[n_samples] ** 2)
    chain.weights[n_samples] = rng.standard_gamma(0.5 * (T_DEGREES + 1)) / rate


@kernel
def _advance(
    problem: Problem,
    chain: Chain,
    rng: np.random.Generator,
    thinning: int,
    effects: np.ndarray,
    others: np.ndarray,
) -> None:
    """Fill `effects` and `others` (the scales, then the fixed terms), a draw a row."""
    n_scales, n_samples = len(chain.scales), len(problem.outcome)
    sweeps_per_round = min(max(n_samples // SAMPLES_PER_SWEEP, FEWEST_SWEEPS), MOST_SWEEPS)
    sweeps_per_draw = thinning * sweeps_per_round
    for sweep in range(sweeps_per_draw * len(effects)):
        if sweep % SWEEPS_BETWEEN_REBUILDS == 0:
            _rebuild_residual(problem, chain)
        _update_weights(problem, chain, rng)
        update_genes(problem, chain, rng, sweep % sweeps_per_round == 0)
        largest = largest_genes(problem, chain)
        swap_with_relatives(problem, chain, largest, rng)
        update_together(problem, chain, largest, rng)
        for move in range(TAU_MOVES):
            update_tau(problem, chain, rng, problem.binary and move > 0)
            trade_tau_for_slab(problem, chain, rng)
        update_slab(chain, rng)
        if problem.binary:
            amplify(problem, chain, rng)
        else:
            update_sigma(problem, chain, rng)

        if (sweep + 1) % sweeps_per_draw == 0:
            draw = sweep // sweeps_per_draw
            assign(effects[draw], chain.effects)
            assign(others[draw, :n_scales], chain.scales)
            # A prior row's linear predictor is its term's coefficient, on the original genes.
            for term in range(len(chain.fixed)):
                others[draw, n_scales + term] = -chain.residual[n_samples + term]


class NativeSampler:
    """Chains that can run on, in memory that stays the same however long they run."""

    def __init__(
        self,
        regression: Regression,
        *,
        chains: int,
        draws: int,
        rng: np.random.Generator,
        threads: int = 1,
    ) -> None:
        self._problem = prepare(regression)
        self._streams = rng.spawn(chains)
        self._chains = [start_chain(self._problem, stream) for stream in self._streams]
        self._threads = threads
        self._effects = np.empty((chains, draws, len(regression.genes)), np.float32)
        self._others = np.empty((chains, draws, 3 + len(self._problem.fixed)))
        self._started = False

    def run(self, thinning: int) -> Draws:
        """Draws `thinning` rounds apart, valid until the next call, which must double it.

        A later call keeps every second draw so far, and continues the chains for as long again.
        """
        n_draws = self._effects.shape[1]
        kept = n_draws // 2 if self._started else 0
        if self._started:
            for store in (*self._effects, *self._others):
                store[:kept] = store[n_draws - 2 * kept + 1 :: 2]
        else:
            self._fill(0, 1, WARM_UP_ROUNDS)
            self._started = True
        self._fill(kept, n_draws, thinning)

        variables: dict[str, np.ndarray] = {
            "effect": self._effects,
            "tau": self._others[..., TAU],
            "slab": self._others[..., SLAB],
            "intercept": self._others[..., 3],
        }
        if len(self._problem.fixed) > 1:
            variables["coefficient"] = self._others[..., 4:]
        if not self._problem.binary:
            variables["sigma"] = self._others[..., SIGMA]
        return Draws(variables)

    def _fill(self, start: int, stop: int, thinning: int) -> None:
        n_genes, n_rows = self._problem.genes.shape
        per_call = max(1, int(WORK_PER_CALL / (thinning * n_genes * (n_rows + 300))))
        effects, others = self._effects[:, start:stop], self._others[:, start:stop]
        for chunk in chunks(stop - start, per_call):

            def advance(index: int, chunk: slice = chunk) -> None:
                state = self._problem, self._chains[index], self._streams[index]
                _advance(*state, thinning, effects[index, chunk], others[index, chunk])

            map_threads(advance, range(len(self._chains)), self._threads)
