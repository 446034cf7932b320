"""Which columns of a pangenome table are its ids, its genomes and its annotations."""

from dataclasses import dataclass
from itertools import takewhile

from q2_strain.readers.cells import MARKS, is_given, is_value
from q2_strain.readers.headings import is_unnamed, names_ids, plain
from q2_strain.readers.presence import is_tags
from q2_strain.readers.text import TextTable

_ROARY = (
    "Non-unique Gene name, Annotation, No. isolates, No. sequences, Avg sequences per isolate, "
    "Genome Fragment, Order within Fragment, Accessory Fragment, Accessory Order with Fragment, "
    "QC, Min group size nuc, Max group size nuc, Avg group size nuc, Inference"
)
_PIRATE = (
    "allele_name, gene_family, consensus_gene_name, consensus_product, threshold, "
    "alleles_at_maximum_threshold, number_genomes, average_dose, min_dose, max_dose, "
    "genomes_containing_fissions, genomes_containing_duplications, number_fission_loci, "
    "number_duplicated_loci, no_loci, products, gene_names, min_length(bp), max_length(bp), "
    "average_length(bp), cluster, cluster_order, synteny_cluster, synteny_cluster_order"
)
_ROARY_NAMES, _PIRATE_NAMES = (set(map(plain, names.split(","))) for names in (_ROARY, _PIRATE))
_SUMS = {"total", "totals", "grandtotal", "sum"}


@dataclass(frozen=True)
class Columns:
    key: int
    genomes: list[int]
    annotations: list[int]
    unknown_annotations: list[int]
    has_tags: bool
    is_presence: bool  # whether the layout is one that never holds abundances


def find_columns(table: TextTable, rows: list[list[str]]) -> Columns:
    """`rows` are the table's first, and show what an unknown column holds."""
    names = [plain(name) for name in table.header]
    is_pirate = {"allelename", "genefamily"} <= set(names)
    known = _PIRATE_NAMES | _ROARY_NAMES if is_pirate else _ROARY_NAMES
    is_roary = "nonuniquegenename" in names
    key = names.index("gene") if is_roary and "gene" in names else 0
    if is_pirate:
        key = names.index("genefamily")
        # Its table of alleles has several rows a family.
        if "allele" in table.file.path.name or len({row[key] for row in rows}) < len(rows):
            key = names.index("allelename")
    # Where the ids are not the first column, that may be a genome.
    first = int(is_unnamed(table.header[0]) or names_ids(table.header[0]))
    unknown = [
        i for i, name in enumerate(names) if i >= first and i != key and name not in known | _SUMS
    ]
    filled = {i: [r[i] for r in rows if is_given(r[i]) and r[i] not in MARKS] for i in unknown}
    has_tags = _has_tags(list(filled.values()))

    def is_annotation(i: int) -> bool:
        return _is_annotation(filled[i], has_tags)

    # Only at either end: amid the genomes, an odd column is more likely a genome gone wrong.
    ends = {*takewhile(is_annotation, unknown), *takewhile(is_annotation, reversed(unknown))}
    genomes = [i for i in unknown if i not in ends] or unknown
    annotations = sorted(set(range(len(names))) - {key, *genomes})
    return Columns(
        key,
        genomes,
        annotations,
        sorted(set(unknown) - set(genomes)),
        has_tags,
        has_tags or is_roary or is_pirate,
    )


def _has_tags(columns: list[list[str]]) -> bool:
    """Whether more columns hold locus tags than numbers, and none is a column of 0 and 1."""
    if any("1" in cells and {"0", "1"}.issuperset(cells) for cells in columns):
        return False
    tagged = sum(any(not is_value(cell) and is_tags(cell) for cell in cells) for cells in columns)
    counted = sum(all(map(is_value, cells)) and bool(set(cells) - {"0"}) for cells in columns)
    return tagged > counted


def _is_annotation(cells: list[str], has_tags: bool) -> bool:
    if not has_tags:
        words = [cell for cell in cells if any(map(str.isalpha, cell))]
        return bool(cells) and len(words) == len(cells) and not any(map(is_value, cells))
    # A locus tag names one gene, where an accession or a length comes again and again.
    tags = {cell for cell in cells if is_tags(cell)}
    return 2 * len(tags) < sum(cell.lower() not in ("0", "0.0", "false") for cell in cells)
