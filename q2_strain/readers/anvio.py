"""anvi'o's gene-cluster summary, which has a row for each gene of each genome."""

from collections import Counter, defaultdict

import numpy as np
from scipy import sparse

from q2_strain.readers.stream import TableStream
from q2_strain.readers.text import TextTable
from q2_strain.tables.biom_writer import Rows

_CLUSTER, _GENOME = "gene_cluster_id", "genome_name"
_NO_ANNOTATION = {"", "None"}
_OF_ONE_GENE = {"unique_id", "gene_callers_id", "aa_sequence", "dna_sequence", "", _GENOME}


def is_summary(table: TextTable) -> bool:
    return _CLUSTER in table.header and _GENOME in table.header


def read_summary(table: TextTable) -> TableStream:
    """The clusters that each genome has, under the annotations most of its genes have."""
    header = table.header
    keys = header.index(_CLUSTER), header.index(_GENOME)
    sources = _annotation_sources(header)
    clusters: dict[str, int] = {}
    genomes: dict[str, int] = {}
    cluster_of_gene, genome_of_gene = [], []
    votes: dict[tuple[int, ...], dict[int, Counter]] = {s: defaultdict(Counter) for s in sources}
    for number, line in table.lines():
        cells = table.cells(number, line)
        for key in keys:
            if not cells[key] or cells[key] == header[key]:
                raise ValueError(f"Line {number} has no {header[key]}. Fill it in, or remove it.")
        cluster = clusters.setdefault(cells[keys[0]], len(clusters))
        cluster_of_gene.append(cluster)
        genome_of_gene.append(genomes.setdefault(cells[keys[1]], len(genomes)))
        for source in sources:
            texts = tuple([cells[i] for i in source])
            if not _NO_ANNOTATION.issuperset(texts):
                votes[source][cluster][texts] += 1
    if not clusters:
        raise ValueError("The table has a header but no rows.")

    annotations = {header[i]: [""] * len(clusters) for source in sources for i in source}
    for source, by_cluster in votes.items():
        for cluster, counts in by_cluster.items():
            # Ties go by the alphabet, so that the order of the rows changes nothing.
            _, winner = min((-count, texts) for texts, count in counts.items())
            for i, text in zip(source, winner, strict=True):
                annotations[header[i]][cluster] = text
    copies = sparse.csr_array((np.ones(len(cluster_of_gene)), (cluster_of_gene, genome_of_gene)))
    rows = Rows(list(clusters), copies > 0, annotations)
    return TableStream(list(genomes), lambda: iter([rows]))


def _annotation_sources(header: list[str]) -> list[tuple[int, ...]]:
    """The annotation columns, each function together with its accession."""
    sources = defaultdict(list)
    for i, name in enumerate(header):
        if name != _CLUSTER and name not in _OF_ONE_GENE:
            sources[name.removesuffix("_ACC")].append(i)
    return [tuple(columns) for columns in sources.values()]
