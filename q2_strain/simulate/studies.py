"""Messy studies of one species with a known truth, each with all of its nuisances at random."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_strain.simulate.genes import clade_tree, in_unit, simulate_strains
from q2_strain.simulate.lineages import clade_near
from q2_strain.trees.tree import Tree

SPECIES = "g__Exemplum.s__Exemplum_turbidum"
UNITS = ("rpk", "cpm", "relab")
STEADY, FLARES, PAIRED = "steady", "flares", "paired"
PLANTED_GENES = 4
DEEP_READS = 3.0  # a kilobase, from which a sample must be called well covered


@dataclass(frozen=True)
class Population:
    """The strains that a study's people draw from, in the order of the tree's tips."""

    genes: np.ndarray  # genes × genomes, booleans
    tree: Tree
    lineage: np.ndarray  # each genome's, numbered from 0


@dataclass(frozen=True)
class Nuisances:
    n_samples: int = 300
    is_binary: bool = True
    case_share: float = 0.5
    library_ratio: float = 1.0  # the cases' library size over the controls'
    unit: str = "cpm"
    reads: float = 10.0  # a kilobase, in a typical sample that is not shallow
    shallow_share: float = 0.0
    length_spread: float = 0.5  # the SD of the genes' log lengths
    overdispersion: float = 0.0  # the squared CV of a gene's reads, beyond Poisson's
    genome_gain: float = 0.0  # one clade's further genes, as a share of a genome
    mixed_share: float = 0.0
    n_studies: int = 1
    case_mix: float = 0.0  # the SD of the studies' log odds
    geography: float = 0.0  # the SD of a lineage's log frequency among studies
    long_branches: int = 0
    visits: float = 1.0  # samples a person, on average
    course: str = STEADY  # how the outcome goes over a person's visits
    replaced_share: float = 0.2  # of the people with several samples, who change strains
    n_levels: int = 2  # of an outcome that is not continuous

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Nuisances":
        def log_uniform(low: float, high: float) -> float:
            return float(np.exp(rng.uniform(np.log(low), np.log(high))))

        def often_none(most: float) -> float:
            return max(0.0, rng.uniform(-most / 2, most))

        n = round(log_uniform(40, 2000))
        n_studies = int(rng.integers(1, 2 + min(10, n // 30)))
        return cls(
            n_samples=n,
            is_binary=bool(rng.random() < 0.8),
            case_share=rng.uniform(0.12, 0.75),
            library_ratio=log_uniform(1 / 3, 3),
            unit=str(rng.choice(UNITS)),
            reads=log_uniform(2, 40),
            shallow_share=often_none(0.8),
            length_spread=rng.uniform(0.3, 0.75),
            overdispersion=often_none(0.3),
            genome_gain=often_none(0.5),
            mixed_share=often_none(0.3),
            n_studies=n_studies,
            case_mix=rng.uniform(0, 1.5) * (n_studies > 1),
            geography=rng.uniform(0, 1.5) * (n_studies > 1),
            long_branches=int(often_none(4)),
        )


@dataclass(frozen=True)
class Effects:
    """In log odds. A continuous outcome has the same effects, with logistic noise."""

    gene: float = 0.0  # of each planted gene
    strong_lineage: float = 0.0  # of one clade, which is also the one with the larger genome
    weak_lineages: float = 0.0  # the SD of every lineage's own


@dataclass(frozen=True)
class MessyStudy:
    table: pd.DataFrame  # `gene|species` × samples; the planted genes are named P0, P1, …
    metadata: pd.DataFrame  # the outcome is `y`
    tree: Tree
    truth: pd.DataFrame  # each sample's reads, is_mixed and lineage_effect


def simulated_genomes(
    rng: np.random.Generator, n_genes: int = 2000, count: int = 400
) -> Population:
    strains = simulate_strains(rng, count, n_genes, int(rng.integers(3, 25)))
    tree = clade_tree(rng, pd.Series(strains.clade, map(str, range(count))))
    order = np.array(tree.names, dtype=int)
    return Population(strains.carriage[:, order], tree, pd.factorize(strains.clade[order])[0])


def simulate_study(
    rng: np.random.Generator, genomes: Population, messy: Nuisances, effects: Effects
) -> MessyStudy:
    n = messy.n_samples
    n_people = round(n / messy.visits)
    person = np.sort(np.append(np.arange(n_people), rng.integers(n_people, size=n - n_people)))
    if messy.course == PAIRED:
        person = np.arange(n) // 2
    study = rng.integers(messy.n_studies, size=n_people)
    genome = _draw_genomes(rng, genomes, study, messy)
    clade = clade_near(genomes.tree, rng.uniform(0.15, 0.5))
    pool = _with_private_genes(rng, genomes.genes, clade, messy.genome_gain)
    planted = rng.random((PLANTED_GENES, n_people)) < rng.uniform(0.2, 0.6, (PLANTED_GENES, 1))
    strains = np.vstack([_diverged(rng, pool, genome), planted])

    # People who change strains do so at one point, and take another person's.
    visit = np.arange(n) - np.searchsorted(person, person)
    changes = (rng.random(n_people) < messy.replaced_share) & (messy.visits > 1)
    is_later = visit > (rng.random(n_people) * (np.bincount(person) - 1))[person]
    carried = np.where(changes[person] & is_later, rng.permutation(n_people)[person], person)

    of_lineage = effects.weak_lineages * rng.standard_normal(genomes.lineage.max() + 1)
    lineage_effect = (effects.strong_lineage * clade + of_lineage[genomes.lineage])[genome]
    age = rng.integers(25, 85, n_people)
    of_strain = lineage_effect + effects.gene * rng.choice([-1, 1], PLANTED_GENES) @ planted
    of_person = 0.02 * age + rng.normal(0, messy.case_mix, messy.n_studies)[study]
    cause = person if messy.course == STEADY else carried
    y, liability = _outcome(rng, of_person[person] + of_strain[cause], person, messy)

    library = rng.lognormal(0, 0.4, n) * rng.lognormal(0, 0.3, messy.n_studies)[study[person]]
    library *= messy.library_ratio ** ((liability > 0) - 0.5)
    is_shallow, is_mixed = rng.random((2, n)) < [[messy.shallow_share], [messy.mixed_share]]
    deep = messy.reads * rng.lognormal(0, 0.7, n)
    reads = library * np.where(is_shallow, rng.lognormal(-1.5, 1, n), deep)
    rpk = _sequence(rng, _cell_shares(rng, strains, carried, is_mixed), reads, messy)

    ids = pd.Index([f"S{number:04}" for number in range(n)], name="sample-id")
    genes = [*(f"G{row}" for row in range(len(pool))), *(f"P{k}" for k in range(PLANTED_GENES))]
    columns = {
        "y": y,
        "age": age[person],
        "study": np.char.add("study ", study[person].astype(str)),
        # Columns that must mislead no check, under names that give nothing away.
        "code": np.char.add("P", person.astype(str)),
        "kind": np.char.add("K", genomes.lineage[genome[carried]].astype(str)),
        "score": (y / y.std() + rng.normal(0, 0.7, n)).round(2),
        "bmi": rng.normal(26, 4, n_people).round(1)[person],
        "plate": rng.integers(1, 6, n),
    }
    truth = {"reads": reads, "is_mixed": is_mixed, "lineage_effect": lineage_effect[cause]}
    return MessyStudy(
        pd.DataFrame(in_unit(rpk, library, messy.unit), [f"{g}|{SPECIES}" for g in genes], ids),
        pd.DataFrame(columns, ids),
        _sample_tree(rng, genomes.tree, genome[carried], list(ids), messy.long_branches),
        pd.DataFrame(truth, ids),
    )


def _outcome(
    rng: np.random.Generator, log_odds: np.ndarray, person: np.ndarray, messy: Nuisances
) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's outcome, and the liability behind it, which is over 0 in a case."""
    n, n_people = len(person), person[-1] + 1
    noise = rng.logistic(size=n_people)[person]
    if messy.course != STEADY:  # a flare tends to last until the next visit
        fresh = (rng.random(n) < 0.6) | (np.diff(person, prepend=-1) > 0) | (messy.course == PAIRED)
        noise = noise * rng.uniform(0, 1.5) + rng.logistic(size=n)[np.cumsum(fresh) - 1]
    liability = log_odds + noise
    liability -= np.quantile(liability, 1 - messy.case_share)
    if not messy.is_binary:
        return (liability + rng.normal(0, 0.4, n)).round(3), liability
    if messy.course == PAIRED:  # which of the two is the case follows the conditional logit
        gap = log_odds[::2] - log_odds[1::2] + rng.logistic(size=n_people)
        liability = np.column_stack([gap, -gap]).ravel()
    shares = np.arange(1, messy.n_levels - 1) / (messy.n_levels - 1)
    above = np.quantile(liability[liability > 0], shares)
    return np.searchsorted([0, *above], liability), liability


def _draw_genomes(
    rng: np.random.Generator, genomes: Population, study: np.ndarray, messy: Nuisances
) -> np.ndarray:
    drawn = np.empty(len(study), dtype=int)
    for number in range(messy.n_studies):
        chance = rng.lognormal(0, messy.geography, genomes.lineage.max() + 1)[genomes.lineage]
        here = study == number
        drawn[here] = rng.choice(len(chance), here.sum(), p=chance / chance.sum())
    return drawn


def _with_private_genes(
    rng: np.random.Generator, genes: np.ndarray, clade: np.ndarray, gain: float
) -> np.ndarray:
    count = round(gain * np.median(genes.sum(axis=0)))
    return np.vstack([genes, clade & (rng.random((count, len(clade))) < 0.98)])


def _diverged(rng: np.random.Generator, pool: np.ndarray, genome: np.ndarray) -> np.ndarray:
    """No two people have the very same strain: each takes 3% of its genes from other genomes."""
    strains = pool[:, genome]
    gene, person = (rng.integers(size, size=int(0.03 * strains.size)) for size in strains.shape)
    strains[gene, person] = pool[gene, rng.integers(pool.shape[1], size=len(gene))]
    return strains


def _cell_shares(
    rng: np.random.Generator, strains: np.ndarray, carried: np.ndarray, is_mixed: np.ndarray
) -> np.ndarray:
    """The share of each sample's cells that has each gene. A mixture has two or three strains."""
    shares = strains[:, carried].astype(np.float32)
    for sample in np.flatnonzero(is_mixed):
        others = rng.integers(strains.shape[1], size=rng.integers(1, 3))
        parts = rng.dirichlet([4, *[2] * len(others)])
        shares[:, sample] = strains[:, [carried[sample], *others]] @ parts
    return shares


def _sequence(
    rng: np.random.Generator, shares: np.ndarray, reads: np.ndarray, messy: Nuisances
) -> np.ndarray:
    gene, sample = np.nonzero(shares)
    kilobases = rng.lognormal(0, messy.length_spread, len(shares))[gene]
    mean = shares[gene, sample] * kilobases * reads[sample]
    if messy.overdispersion:
        mean *= rng.gamma(1 / messy.overdispersion, messy.overdispersion, len(mean))
    rpk = np.zeros(shares.shape)
    rpk[gene, sample] = rng.poisson(mean) / kilobases
    return rpk


def _sample_tree(
    rng: np.random.Generator, tree: Tree, genome: np.ndarray, ids: list[str], long_branches: int
) -> Tree:
    """Each sample on a twig from its genome. Poor alignments make a few twigs very long."""
    height = np.median(tree.depth[tree.tips])
    twigs = rng.exponential(0.01 * height, len(ids))
    twigs[rng.choice(len(ids), long_branches, replace=False)] = height * rng.uniform(3, 30)
    unused = [f"unused {tip}" for tip in np.setdiff1d(np.arange(len(tree.tips)), genome)]
    parent, length = np.append(tree.parent, tree.tips[genome]), np.append(tree.length, twigs)
    return Tree.from_parents(parent, length, [*unused, *ids]).pruned(ids)
