"""Which reference genomes belong to which species of a table."""

from q2_strain.data.features import gene_and_name
from q2_strain.data.species_names import match_species
from q2_strain.data.table import Table
from q2_strain.data.wording import some


def match_references(table: Table, references: Table) -> dict[str, str]:
    """The references' species for each species of the table that has some.

    References that name no species go to the species that shares the most genes with them.
    """
    if len(references.species) == 1 and not references.strata.stratified or len(table.species) == 1:
        pairs = [(ours, theirs) for ours in table.species for theirs in references.species]
        pairs = [
            max(pairs, key=lambda pair: len(_genes(table, pair[0]) & _genes(references, pair[1])))
        ]
    else:
        pairs = list(match_species(table.species, references.species).matches.items())
    if not pairs:
        raise ValueError(
            f"The reference genomes share no gene with the table: they are of "
            f"{some(references.species)}, and the table has {some(table.species)}."
        )
    for ours, theirs in pairs:
        genes, known = _genes(table, ours), _genes(references, theirs)
        if genes.isdisjoint(known):
            raise ValueError(
                f"The reference genomes share no gene with {ours} in the table. They have "
                f"{some(sorted(known), 3)}, and it has {some(sorted(genes), 3)}. "
                "Both must use the same gene families."
            )
    return dict(pairs)


def _genes(table: Table, species: str) -> set[str]:
    ids = table.feature_ids[table.strata.rows[species]]
    return {gene_and_name(id_)[0] for id_ in ids} if table.strata.stratified else set(ids)
