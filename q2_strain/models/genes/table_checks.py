"""What a table must be for the gene models to take it."""

from q2_strain.tables.features import MEASURE, PRESENCE
from q2_strain.tables.table import Table
from q2_strain.wording import NO_ZEROS

MOST_SAMPLES = 100_000
MOST_GENES = 500_000
MOST_CELLS = 2_000_000_000


def require_depth(table: Table) -> None:
    """A filtered table has lost its depths, and the depth term must not vanish unasked."""
    if table.is_binary and not never_had_depth(table):
        raise ValueError(
            "This table holds only 0 and 1, so it has no depth to adjust for. Use the table that "
            "it came from, give gene-glm that table's `coverage`, or turn `adjust_depth` off."
        )


def never_had_depth(table: Table) -> bool:
    """Whether a table of 0 and 1 is a pangenome, from one file or from a folder."""
    if not table.strata.stratified:
        return True
    measure = table.annotation(MEASURE)
    return measure is not None and all(
        (measure[rows] == PRESENCE).all() for rows in table.strata.rows.values()
    )


def require_zeros(table: Table) -> None:
    """For whatever takes a gene to be present where its value is above 0."""
    if not table.has_zeros:
        raise ValueError(NO_ZEROS)


def check_limits(table: Table) -> None:
    n = len(table.sample_ids)
    if n > MOST_SAMPLES:
        raise ValueError(f"The table has {n:,} samples, and the limit is {MOST_SAMPLES:,}.")
    for species, rows in table.strata.rows.items():
        if len(rows) > MOST_GENES or len(rows) * n > MOST_CELLS:
            raise ValueError(
                f"{species} has {len(rows):,} genes in {n:,} samples. The limits for a species "
                f"are {MOST_GENES:,} genes, and {MOST_CELLS:,} genes × samples. Remove its rarest "
                "genes first."
            )
