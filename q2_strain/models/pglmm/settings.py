"""The settings of a run, and the priors and sampler that they ask for."""

from dataclasses import dataclass, replace

from q2_strain.stan.pglmm import StanEngine
from q2_strain.stats.pglmm.engines import Engine, NativeEngine
from q2_strain.stats.pglmm.fit import Sampling
from q2_strain.stats.pglmm.problem import Priors

BINARY_PHYLO_SCALE = 0.333
_ENGINES: dict[str, type[Engine]] = {"native": NativeEngine, "stan": StanEngine}


@dataclass(frozen=True)
class Settings:
    """The parameters of the `pglmm` action that shape a fit. It has their defaults and help."""

    clades: str | None
    root: str
    adjust_depth: bool
    regularize: bool
    ratio_shape: float
    ratio_rate: float
    phylo_scale: float | None
    resid_scale: float
    group_scale: float
    intercept_scale: float
    coefficient_scale: float
    engine: str
    chains: int
    draws: int
    save_draws: bool
    trim_pattern: str | None
    random_seed: int
    independent: bool

    def resolved(self, in_log_odds: bool) -> "Settings":
        default = BINARY_PHYLO_SCALE if in_log_odds else 1.0
        return replace(self, phylo_scale=self.phylo_scale or default)

    def priors(self) -> Priors:
        assert self.phylo_scale is not None
        ratio = (self.ratio_shape, self.ratio_rate) if self.regularize else (1.0, 0.0)
        scales = self.phylo_scale, self.resid_scale, self.group_scale
        return Priors(self.intercept_scale, self.coefficient_scale, *scales, *ratio)

    def sampling(self, threads: int) -> Sampling:
        return Sampling(self.chains, self.draws, _ENGINES[self.engine], self.save_draws, threads)
