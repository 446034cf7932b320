"""Runs the scoreboard, and prints each figure overall and for each nuisance's worst tenth."""

import argparse
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd

from benchmarks.harness import record
from validation.scoreboard import designs, trials

# The defaults were chosen on seeds below this.
FIRST_SEED = 10_000
STUDIES = {"null": 360, "genes": 180, "lineage": 120, "unnamed study": 60, "repeats": 120}
STUDIES |= {"design null": 320, "design genes": 240}
RANGES = [
    *("n_samples", "case_share", "library_ratio", "reads", "shallow_share", "length_spread"),
    *("overdispersion", "genome_gain", "mixed_share", "n_studies", "case_mix", "geography"),
    "long_branches",
]
CLASSES = ["source", "unit", "is_binary", "given_tree"]

Figure = Callable[[pd.DataFrame], float]


def extremes(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The tenth of the studies at each end of each nuisance's range, and each class."""
    tenth, parts = max(1, len(rows) // 10), {}
    for name in RANGES:
        ranked = rows.sort_values(name, kind="stable")
        parts |= {f"lowest {name}": ranked[:tenth], f"highest {name}": ranked[-tenth:]}
    return parts | {f"{name} {k}": part for name in CLASSES for k, part in rows.groupby(name)}


def report(
    name: str, rows: pd.DataFrame, figure: Figure, worst: Callable = max, **targets: float
) -> None:
    """`worst_at_most` is the target of the worst tenth."""
    in_tenth = {k.removeprefix("worst_"): targets.pop(k) for k in list(targets) if "worst" in k}
    record(f"{name} ({len(rows)} studies)", 100 * figure(rows), "%", **targets)
    parts = pd.Series({label: figure(part) for label, part in extremes(rows).items()}).dropna()
    if len(parts):
        label = worst(parts.index, key=parts.get)
        record(f"… at worst: {label}", 100 * parts[label], "%", **in_tenth)


def share(column: str) -> Figure:
    return lambda rows: (rows[column].astype(float) > 0).mean()


def mean(column: str) -> Figure:
    return lambda rows: rows[column].astype(float).mean()


def ratio(top: str, bottom: str) -> Figure:
    return lambda rows: rows[top].sum() / (rows[bottom].sum() or np.nan)


def summarise(rows: pd.DataFrame) -> None:
    ran = rows[rows["refused"] == ""].copy()
    of = dict(iter(ran.groupby("kind")))
    if (null := of.get("null")) is not None:
        report("null: any gene hit", null, share("hits"), at_most=7, worst_at_most=15)
        report("null: clear verdict", null, share("clear"), at_most=2, worst_at_most=15)
        report("null: score test p < 0.05", null, share("score_test"))
    if (genes := of.get("genes")) is not None:
        genes["false_share"] = genes["false_hits"] / genes["hits"].clip(lower=1)
        report("genes: false share of a study's hits", genes, mean("false_share"), at_most=7)
        record("genes: false share of all hits", 100 * ratio("false_hits", "hits")(genes), "%")
        record("genes: power", 100 * genes["found"].mean(), "%")
        report(
            "genes: share of the oracle's", genes, ratio("found", "oracle_found"), min, at_least=85
        )
        report("genes: found, and not explained away", genes, ratio("found_standing", "found"), min)
    if (lineage := of.get("lineage")) is not None:
        record("lineage: clear verdict", 100 * share("clear")(lineage), "%")
        report("lineage: share of the oracle's", lineage, ratio("clear", "oracle_clear"), min)
        report(
            "lineage: clear, not explained away", lineage, ratio("clear_or_renamed", "clear"), min
        )
        report("lineage: any false `gene` call", lineage, share("false_gene_calls"))
    if (unnamed := of.get("unnamed study")) is not None:
        record("unnamed study: any gene hit", 100 * share("hits")(unnamed), "%")
        report("… with no `explained_by`", unnamed, share("false_hits_standing"))
        record("unnamed study: clear verdict", 100 * share("clear")(unnamed), "%")
        report("… with no `explained_by`", unnamed, share("clear_standing"))
    repeats, single = rows[rows["kind"] == "repeats"], rows[rows["kind"] != "repeats"]
    if len(repeats):
        report("repeats: refused", repeats, share("refused_repeats"), min, at_least=90)
    if len(single):
        report("no repeats: refused for them", single, share("refused_repeats"), at_most=1)
    other = (rows["refused"] != "") & ~rows["refused_repeats"]
    record("refused for another reason", 100 * other.mean(), "%")
    report("deep samples kept", rows, mean("deep_kept"), min, at_least=97)
    report("deep mixtures marked", rows, mean("mixtures_marked"), min)
    report("single strains marked as mixtures", rows, mean("others_marked"))


def summarise_designs(rows: pd.DataFrame) -> None:
    record("designs: too small to fit", 100 * (rows["refused"] != "").mean(), "%")
    of = dict(iter(rows[rows["refused"] == ""].groupby("kind")))
    if (null := of.get("design null")) is not None:
        report("designs, null: any gene hit", null, share("hits"), at_most=7, worst_at_most=15)
        report("designs, null: clear verdict", null, share("clear"), at_most=2, worst_at_most=15)
        record(
            "designs, null: score test p < 0.05", 100 * mean("score_test")(null), "%", at_most=6.5
        )
        for test in null.filter(regex="< 0.05|excludes 0"):
            by_design = null.groupby("design")[test].mean()
            record(f"designs, null: {test}", 100 * null[test].mean(), "%", at_most=6.5)
            record(f"… at worst: {by_design.idxmax()}", 100 * by_design.max(), "%", at_most=6.5)
    if (genes := of.get("design genes")) is None:
        return
    false_share = genes["false_hits"] / genes["hits"].clip(lower=1)
    record(
        "designs, genes: false share of a study's hits", 100 * false_share.mean(), "%", at_most=7
    )
    for design, part in genes.groupby("design"):
        power = 100 * part.filter(like="power").mean().dropna()
        rivals = power.filter(regex="one_sample|cut_[01]")
        least = rivals.max() if len(rivals) else None
        record(f"{design}: power at p < 0.01", power["power"], "%", at_least=least)
        for rival, value in power.drop("power").items():
            record(f"… {rival.replace('_', ' ')}", value, "%")
        if design == "paired":
            share_of = 100 * power["power"] / power["power_of_clogit"]
            record("… share of clogit's power", share_of, "%", at_least=90)
            over = part["over_clogit"].median()
            record("… estimate over clogit's, median", over, at_least=0.9, at_most=1.1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--scale", type=float, default=1.0, help="of the number of studies")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--rows", help="a file for each study's row")
    chosen = parser.parse_args()
    tasks = [
        ((designs if kind in designs.KINDS else trials).run_trial, kind, chosen.first_seed + number)
        for kind in chosen.kinds
        for number in range(round(chosen.scale * STUDIES[kind]))
    ]
    with ProcessPoolExecutor(chosen.workers, get_context("spawn")) as pool:
        rows = pd.DataFrame([task.result() for task in [pool.submit(*task) for task in tasks]])
    if chosen.rows:
        rows.to_csv(chosen.rows, sep="\t", index=False)
    is_design = rows["kind"].isin(designs.KINDS)
    for part, summary in ((rows[~is_design], summarise), (rows[is_design], summarise_designs)):
        if len(part):
            summary(part)


if __name__ == "__main__":
    main()
