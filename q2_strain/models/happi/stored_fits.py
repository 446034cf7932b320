"""happi's fitted models as a result folder holds them: once for each pattern of detections."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from q2_strain.data.results import ResultFolder
from q2_strain.models.happi.genomes import rising
from q2_strain.runtime.positions import chunks
from q2_strain.stats.happi.basis import quality_bases, with_constant
from q2_strain.stats.happi.probabilities import (
    detection_probability,
    posterior_presence,
    presence_probability,
)
from q2_strain.tables.biom_writer import Rows

QUALITY, TERM = "quality:", "term:"  # how the columns of genomes.tsv that carry users' names begin
CELLS_AT_A_TIME = 1 << 20


@dataclass(frozen=True)
class StoredFit:
    """One species. Patterns that were not tested have missing coefficients."""

    species: str
    genes: pd.DataFrame
    genomes: pd.DataFrame
    quality: pd.DataFrame  # as given
    rising_quality: np.ndarray
    spline_df: int | None  # None if isotonic
    design: np.ndarray  # (genomes, terms)
    packed: np.ndarray  # (patterns,): as `pack` gives them
    coefficients: np.ndarray  # (patterns, terms)
    weights: sparse.csr_array  # (patterns, basis functions)
    basis: np.ndarray  # (basis functions, genomes)

    def posterior(self, patterns: np.ndarray) -> np.ndarray:
        """That each genome has each of these patterns' genes. If untested, what was seen."""
        seen = unpack(self.packed[patterns], len(self.genomes))
        posterior = posterior_presence(
            seen,
            presence_probability(self.coefficients[patterns], self.design),
            detection_probability(self.weights[patterns], self.basis),
            self.genomes["epsilon"].to_numpy(),
        )
        return np.where(np.isnan(posterior), seen, posterior)


def pack(seen: np.ndarray) -> list[str]:
    """Each row of booleans in hexadecimal, the first genome as the highest bit."""
    return [row.tobytes().hex() for row in np.packbits(seen, axis=1)]


def unpack(packed: np.ndarray, genomes: int) -> np.ndarray:
    bits = np.frombuffer(bytes.fromhex("".join(packed)), np.uint8).reshape(len(packed), -1)
    return np.unpackbits(bits, axis=1, count=genomes).astype(bool)


def stored_fits(folder: ResultFolder) -> Iterator[StoredFit]:
    model = folder.run["model"]
    tables = {
        name: dict(iter(folder.table(name).groupby("species")))
        for name in ("genes", "genomes", "patterns", "terms", "detection")
    }
    for species, genomes in tables["genomes"].items():
        quality = genomes[[QUALITY + name for name in model["quality"]]]
        quality = quality.set_axis(model["quality"], axis=1)
        higher = rising(quality, model["lower_is_better"])
        basis = with_constant(quality_bases(higher, model["spline_df"]))
        packed = tables["patterns"][species]["seen"].to_numpy()
        terms = tables["terms"][species].pivot(index="pattern", columns="term", values="estimate")
        weights = tables["detection"][species]
        yield StoredFit(
            species=species,
            genes=tables["genes"][species],
            genomes=genomes,
            quality=quality,
            rising_quality=higher,
            spline_df=model["spline_df"],
            design=genomes[TERM + terms.columns].to_numpy(),
            packed=packed,
            coefficients=terms.reindex(range(len(packed))).to_numpy(),
            weights=sparse.csr_array(
                (weights["weight"], (weights["pattern"], weights["basis_function"])),
                shape=(len(packed), len(basis)),
            ),
            basis=basis,
        )


def posterior_table(folder: ResultFolder) -> tuple[list[str], Iterator[Rows]]:
    """The genomes' ids, and the rows of the table of each one's probability of having each gene."""
    ids = pd.Index(folder.table("genomes", ["genome_id"])["genome_id"].unique())

    def rows() -> Iterator[Rows]:
        for fit in stored_fits(folder):
            columns = ids.get_indexer(fit.genomes["genome_id"])
            for part in chunks(len(fit.genes), 1 + CELLS_AT_A_TIME // len(columns)):
                genes = fit.genes.iloc[part]
                own = sparse.csr_array(fit.posterior(genes["pattern"].to_numpy()))
                cells = (own.data, columns[own.indices], own.indptr)
                yield Rows(
                    list(genes["feature_id"]), sparse.csr_array(cells, (len(genes), len(ids)))
                )

    return list(ids), rows()
