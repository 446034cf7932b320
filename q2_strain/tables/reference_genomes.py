"""Which reference genomes belong to which species."""

from collections.abc import Callable, Sequence

from q2_strain.tables.features import SOLE_SPECIES
from q2_strain.tables.species_names import match_species
from q2_strain.tables.table import Table
from q2_strain.wording import some


def match_references(
    species: Sequence[str], genes_of: Callable[[str], set[str]], references: Table
) -> dict[str, str]:
    """The references' species for each of these that has some.

    Where each side is one species, or one names none, shared genes decide in place of names.
    """
    pairs = list(match_species(species, references.species).matches.items())
    lone = len(species) == len(references.species) == 1
    if not pairs and (lone or [SOLE_SPECIES] in (list(species), references.species)):
        every = [(ours, theirs) for ours in species for theirs in references.species]
        pairs = [max(every, key=lambda p: len(genes_of(p[0]) & references.genes_of(p[1])))]
    if not pairs:
        raise ValueError(
            f"The reference genomes share no gene with the table: they are of "
            f"{some(references.species)}, and the table has {some(species)}."
        )
    for ours, theirs in pairs:
        genes, known = genes_of(ours), references.genes_of(theirs)
        if genes.isdisjoint(known):
            raise ValueError(
                f"The reference genomes share no gene with {ours} in the table. They have "
                f"{some(sorted(known), 3)}, and it has {some(sorted(genes), 3)}. "
                "Both must use the same gene families."
            )
    return dict(pairs)
