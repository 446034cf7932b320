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
    """The parameters of the `pglmm` action, which describes them."""

    outcome: str
    case: list[str] | None = None
    control: list[str] | None = None
    covariates: list[str] | None = None
    group: str | None = None
    subject: str | None = None
    offset: str | None = None
    clades: str | None = None
    root: str = "auto"
    adjust_depth: bool = True
    regularize: bool = True
    ratio_shape: float = 1.0
    ratio_rate: float = 2.0
    phylo_scale: float | None = None
    resid_scale: float = 1.0
    group_scale: float = 1.0
    intercept_scale: float = 1.0
    coefficient_scale: float = 1.0
    engine: str = "native"
    chains: int = 4
    draws: int = 1000
    save_draws: bool = False
    trim_pattern: str | None = None
    random_seed: int = 1
    independent: bool = False

    def resolved(self, is_binary: bool) -> "Settings":
        default = BINARY_PHYLO_SCALE if is_binary else 1.0
        return replace(self, phylo_scale=self.phylo_scale or default)

    def priors(self) -> Priors:
        assert self.phylo_scale is not None
        ratio = (self.ratio_shape, self.ratio_rate) if self.regularize else (1.0, 0.0)
        scales = self.phylo_scale, self.resid_scale, self.group_scale
        return Priors(self.intercept_scale, self.coefficient_scale, *scales, *ratio)

    def sampling(self, threads: int) -> Sampling:
        return Sampling(self.chains, self.draws, _ENGINES[self.engine], self.save_draws, threads)
