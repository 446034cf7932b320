"""The tables of a gene-effects result, which the GLM and the horseshoe share.

genes: feature_id species gene name; the model's columns; call; n_present n_absent, and for a
    binary outcome cases_present cases_absent controls_present controls_absent; pattern (equal
    within a species for genes that the same samples carry); block_size (genes with r² > 0.7).
    `call` is gene, lineage, none, or unadjusted: a hit that had no lineage test.
samples: species sample_id outcome depth mixed, in the order of `carriage`. Where each subject has
    one outcome, its rows and those of `metadata` are subjects. Where it changes, it has `subject`.
metadata: sample_id, then each covariate and the group.
carriage: species feature_id carriage, for each species' top genes. One character a sample:
    0 absent, 1 present, or for a subject a to i: carried by one to nine tenths of its samples.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_strain.models.genes.source import GeneData
from q2_strain.stats.patterns import block_sizes, count_carriers, distinct_rows
from q2_strain.study.analysis import SUBJECTS, Analysis

MOST_GENES_DRAWN = 500
TENTHS = np.frombuffer(b"0abcdefghi1", dtype=np.uint8)


@dataclass(frozen=True)
class Patterns:
    first: np.ndarray  # one gene of each carriage pattern
    of_gene: np.ndarray  # each gene's pattern
    copies: np.ndarray  # each pattern's number of genes


def find_patterns(carriage: np.ndarray) -> Patterns:
    first, of_gene = distinct_rows(carriage)
    return Patterns(first, of_gene, np.bincount(of_gene))


def pattern_block_sizes(data: GeneData, patterns: Patterns, threads: int) -> np.ndarray:
    return block_sizes(data.carriers[patterns.first], patterns.copies, threads)


def gene_tables(
    data: GeneData,
    columns: dict[str, np.ndarray],
    rank_by: np.ndarray,
    patterns: Patterns,
    block_size: np.ndarray | None,
) -> dict[str, pd.DataFrame]:
    """One species' tables. The genes lowest in `rank_by` keep their carriage for the report.

    `block_size` is by pattern; without it the column is left out.
    """
    carriers, n = data.carriers, len(data.y)
    present = count_carriers(carriers)
    counts = {"n_present": present, "n_absent": n - present}
    if data.analysis.outcome.is_binary:
        cases = int(data.y.sum())
        in_cases = count_carriers(carriers, data.y == 1)
        counts |= {
            "cases_present": in_cases,
            "cases_absent": cases - in_cases,
            "controls_present": present - in_cases,
            "controls_absent": n - cases - present + in_cases,
        }
    labels = {"feature_id": data.feature_ids, "species": data.species}
    labels |= {"gene": data.genes, "name": data.names}
    blocks = {"pattern": patterns.of_gene}
    if block_size is not None:
        blocks["block_size"] = block_size[patterns.of_gene]

    top = np.sort(np.argsort(rank_by, kind="stable")[:MOST_GENES_DRAWN])
    shares = data.carriage[top]
    tenths = np.where(shares > 1 - 1e-9, 10, np.clip(np.round(10 * shares), shares > 0, 9))
    text = [row.tobytes().decode() for row in TENTHS[tenths.astype(int)]]
    samples = {"sample_id": data.analysis.y.index, "outcome": data.y}
    samples |= {"depth": data.depth, "mixed": data.mixed}
    if data.analysis.subject is not None:
        samples["subject"] = data.analysis.subject.to_numpy()
    return {
        "genes": pd.DataFrame(labels | columns | counts | blocks),
        "samples": pd.DataFrame(samples),
        "carriage": pd.DataFrame({"feature_id": data.feature_ids[top], "carriage": text}),
    }


def metadata_table(analysis: Analysis) -> pd.DataFrame:
    units = analysis.by_subject()[0] if analysis.layout == SUBJECTS else analysis
    # QIIME 2 reserves several spellings of the id column's name, but not this one.
    columns = units.fixed_effects.rename(columns={"sample_id": "sample_id (metadata)"})
    return columns.rename_axis("sample_id").reset_index()
