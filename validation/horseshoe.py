"""gene-horseshoe: against anpan's posterior and the Stan engine, and on null outcomes."""

import numpy as np
import pandas as pd
from qiime2.plugins.strain.actions import gene_horseshoe

from benchmarks.harness import DATA, record
from q2_strain.simulate.genes import simulate_strains
from q2_strain.stan.horseshoe import sample_horseshoe
from q2_strain.stan.runner import require_cmdstan
from q2_strain.stats.horseshoe.problem import Regression
from q2_strain.stats.posterior import summarize
from q2_strain.tests.artifacts import as_metadata, presence_artifact, tables_of
from q2_strain.tests.horseshoe_example import AnpanExample, monte_carlo_z

NULL_OUTCOMES = {
    "binary": lambda rng, n: rng.choice(["case", "control"], n),
    "lognormal": lambda rng, n: rng.lognormal(size=n),
    "mostly zeros": lambda rng, n: rng.lognormal(size=n) * (rng.random(n) < 0.15),
}


def compare(name: str, found: pd.DataFrame, other: pd.DataFrame) -> None:
    z = monte_carlo_z(found, other)
    record(f"against {name}: SD of {len(z)} differences", z.std(), "MC errors", at_most=1.25)
    record(f"against {name}: largest difference", z.abs().max(), "MC errors", at_most=4.5)
    record(f"against {name}: difference in τ", abs(z["tau"]), "MC errors", at_most=3)


def fit_with_stan(example: AnpanExample) -> pd.DataFrame:
    """One run of the usual length. The action would lengthen it many times, to converge."""
    presence, is_case = example.covered()
    genes, y = presence.to_numpy().T, is_case.to_numpy(float)
    model = Regression(genes, np.zeros((len(y), 0)), y, True, 0.01 / np.sqrt(len(y)))
    rng = np.random.default_rng(0)
    draws = sample_horseshoe(model, 1, chains=4, draws=1000, rng=rng, threads=2)
    record("Stan engine: divergent draws", draws.divergences)
    summary = summarize(np.dstack([draws["tau"], draws["effect"]]))
    columns = {"estimate": summary.mean, "std_error": summary.sd, "ess": summary.ess}
    return pd.DataFrame(columns, ["tau", *presence.columns])


def null_outcomes(runs: int = 20, n_samples: int = 200) -> None:
    samples = [f"S{number}" for number in range(n_samples)]
    for shape, draw in NULL_OUTCOMES.items():
        rows = []
        for seed in range(runs):
            rng = np.random.default_rng(seed)
            table = presence_artifact(simulate_strains(rng, n_samples, 600).carriage, samples)
            metadata = as_metadata(pd.DataFrame({"y": draw(rng, n_samples)}, samples))
            rows.append(tables_of(gene_horseshoe(table, metadata, "y").effects)["species"])
        counts = pd.concat(rows)
        record(f"null {shape} outcome: hits a run", counts["n_hits"].mean(), at_most=0.05)
        record(f"null {shape} outcome: withheld a run", counts["n_outlier_driven"].mean())


def main() -> None:
    example = AnpanExample(DATA)
    found = example.fit()
    compare("anpan", found, example.expected)
    null_outcomes()
    try:
        require_cmdstan()
    except ValueError:
        print("| Stan engine | skipped: not installed | | |")
    else:
        compare("the Stan engine", found, fit_with_stan(example))


if __name__ == "__main__":
    main()
