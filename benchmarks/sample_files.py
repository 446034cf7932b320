"""Importing a folder of HUMAnN's per-sample files, beside their joined table.

Run as `python -m benchmarks.sample_files [SAMPLES [SPECIES]]`.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.gene_tables import species_name
from benchmarks.harness import QIIME, record, run_command

GENES_PER_SPECIES = 4000
PREVALENCE = 0.15
CARRIAGE = 0.7
_OPTIONS = csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")


def write_both(folder: Path, n_samples: int, n_species: int) -> int:
    """`joined.tsv`, and in `samples` each column's rows that are not 0, the largest first."""
    rng = np.random.default_rng(0)
    columns = [f"S{number}_Abundance-RPKs" for number in range(n_samples)]
    (folder / "samples").mkdir()
    ids, cells = [], [[] for _ in columns]
    with (folder / "joined.tsv").open("wb") as file:
        file.write("\t".join(["# Gene Family", *columns]).encode() + b"\n")
        for species in range(n_species):
            values = np.zeros((n_samples, GENES_PER_SPECIES))
            for sample in np.flatnonzero(rng.random(n_samples) < PREVALENCE):
                genes = np.flatnonzero(rng.random(GENES_PER_SPECIES) < CARRIAGE)
                values[sample, genes] = rng.lognormal(2, 1, len(genes)).round(10)
                cells[sample].append((len(ids) + genes, values[sample, genes]))
            names = [
                f"UniRef90_A0A{species:03}G{gene:04}|{species_name(species)}"
                for gene in range(GENES_PER_SPECIES)
            ]
            ids += names
            csv.write_csv(pa.table([names, *values], names=["id", *columns]), file, _OPTIONS)
    all_ids = pa.array(ids)
    for number, (column, parts) in enumerate(zip(columns, cells, strict=True)):
        rows, values = map(np.concatenate, zip(([0], [0.0]), *parts, strict=True))
        order = np.argsort(-values)[: max(1, len(values) - 1)]
        with (folder / "samples" / f"S{number}_genefamilies.tsv").open("wb") as file:
            file.write(f"# Gene Family\t{column}\n".encode())
            table = pa.table([all_ids.take(rows[order]), values[order]], names=["id", "value"])
            csv.write_csv(table, file, _OPTIONS)
    return len(ids)


def main(n_samples: int = 1000, n_species: int = 100) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        n_rows = write_both(folder, n_samples, n_species)
        run_command(QIIME, "info")  # which fills the command's cache

        def imported(source: str, layout: str) -> tuple[float, float]:
            return run_command(
                *(QIIME, "tools", "import", "--type", "FeatureTable[Frequency]"),
                *("--input-path", folder / source, "--input-format", layout),
                *("--output-path", folder / "table.qza"),
            )

        joined, _ = imported("joined.tsv", "StrainHumannFormat")
        seconds, megabytes = imported("samples", "StrainHumannFolderFormat")
    record(f"import of {n_rows:,} rows × {n_samples:,} samples, joined", joined, "s")
    record("the same, from a file for each sample", seconds, "s")
    record("their ratio", seconds / joined, at_most=2)
    record("peak memory, from a file for each sample", megabytes, "MB", at_most=1000)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
