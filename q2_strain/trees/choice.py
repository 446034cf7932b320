"""Which of a folder's files is each species' tree: the one furthest along its tool's work."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os.path import commonpath
from pathlib import Path, PurePosixPath

from q2_strain.runtime.encoding import encoding_of
from q2_strain.trees.newick import looks_like_newick, read_newick
from q2_strain.trees.nexus import is_nexus

# Each mark in a file's name with its stage, of which the least is the most finished. The first
# mark that fits decides: `RAxML_result.x_refined.tre` is not yet PhyloPhlAn's refined tree.
_STAGES = {
    r"\.metadata$": 9,
    r"[._]TreeShrink\b": 1,
    r"^RAxML_bestTree\.|\.raxml\.bestTree$|\.treefile$": 2,
    r"^RAxML_bipartitions\.|\.raxml\.support$": 6,
    r"^RAxML_result\.|\.contree$": 7,
    r"^RAxML_[a-z]+\.|\.raxml\.(?!tre|nwk|newick)[a-z]+$": 8,
    r"_refined\.": 3,
    r"_resolved\.": 5,
    r"": 4,
}
_DRAFT = re.compile(
    r"^RAxML_(parsimonyTree|randomTree|bootstrap|checkpoint|bipartitionsBranchLabels)\.|\.RUN\.\d+$"
    r"|\.raxml\.(startTree|mlTrees|bootstraps|\w+\.TMP)$"
    r"|\.(bionj|parstree|ufboot|boottrees|treels|bak)$|~$"
)
_WORK_FOLDER = re.compile(r"tmp\w*|gene_tree[12](_polytomies)?")
_PREFIX = re.compile(r"^(RAxML_[A-Za-z]+|IQtree)\.", re.IGNORECASE)
_EXTENSIONS = r"tre|tree|treefile|nwk|newick|nw|txt"
_SUFFIXES = re.compile(
    rf"(\.({_EXTENSIONS}|nex|nexus|nxs|contree|metadata|raxml\.[a-z]+|aln|fasta|fas?|phy)"
    r"|\.StrainPhlAn\d*|[._](TreeShrink|fasttree)|_(refined|resolved|concatenated)(?=\.))+$",
    re.IGNORECASE,
)
_FEWEST_PARTS = re.compile(
    rf"^RAxML_[a-z]+\.|(\.StrainPhlAn\d*)?(\.raxml\.bestTree)?(\.({_EXTENSIONS}))*$", re.IGNORECASE
)
# What pipelines call the alignment or tree in each species' own folder.
_UNNAMED = re.compile(r"(clean\.)?core([._-]\w+)*|tree|alignment|output|fasttree", re.IGNORECASE)


@dataclass(frozen=True)
class _Candidate:
    file: str
    species: str
    rank: tuple[int, bool]  # its stage, and whether it is NEXUS; the least is chosen


def choose_trees(
    folder: Path, files: list[str], indexed: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, str]]:
    """Each species' file, and why each other file is not used.

    `indexed` gives the species of the files that were written here, whatever their names.
    """
    candidates, skipped = [], {}
    has_finished_work = any(not _is_in_work_folder(file) and _head(folder / file) for file in files)
    for file in files:
        name, head = PurePosixPath(file).name, _head(folder / file)
        if file in indexed:
            candidates.append(_Candidate(file, indexed[file], (0, False)))
        elif not head:
            skipped[file] = "not a Newick tree"
        elif _DRAFT.search(name) or (has_finished_work and _is_in_work_folder(file)):
            skipped[file] = "a draft, not a finished tree"
        elif is_nexus(head) and (fault := _fault(folder / file)):
            skipped[file] = fault
        else:
            species = _SUFFIXES.sub("", _PREFIX.sub("", name), count=1) or name
            candidates.append(_Candidate(file, species, (_stage(name), is_nexus(head))))

    chosen = {}
    for species, rivals in sorted(_by_species(_told_apart(candidates)).items()):
        best, *others = rivals
        if _is_tied(rivals):
            raise ValueError(
                f"{best.file} and {others[0].file} are both trees of {species!r}. "
                "Remove or rename one."
            )
        chosen[species] = best.file
        skipped |= {other.file: f"superseded by {best.file}" for other in others}
    return chosen, dict(sorted(skipped.items()))


def _head(path: Path) -> str:
    """The start of a tree's file, or nothing if it is another kind."""
    try:
        with path.open("rb") as file:
            encoding = encoding_of(file, 4096)
        with path.open(encoding=encoding, errors="replace") as text:
            head = text.read(4096)
    except UnicodeError:
        return ""
    return head if looks_like_newick(head) or is_nexus(head) else ""


def _fault(path: Path) -> str:
    """NEXUS also holds alignments, splits and whole samples of trees."""
    try:
        read_newick(path, "it")
    except ValueError as error:
        return str(error).removeprefix("Cannot read it: ").removesuffix(".")
    return ""


def _is_in_work_folder(file: str) -> bool:
    return any(map(_WORK_FOLDER.fullmatch, PurePosixPath(file).parent.parts))


def _stage(name: str) -> int:
    return next(stage for mark, stage in _STAGES.items() if re.search(mark, name, re.IGNORECASE))


def _by_species(candidates: list[_Candidate]) -> dict[str, list[_Candidate]]:
    groups: dict[str, list[_Candidate]] = {}
    for candidate in sorted(candidates, key=lambda c: (c.rank, c.file)):
        groups.setdefault(candidate.species, []).append(candidate)
    return groups


def _is_tied(rivals: list[_Candidate]) -> bool:
    return len(rivals) > 1 and rivals[0].rank == rivals[1].rank


def _told_apart(candidates: list[_Candidate]) -> list[_Candidate]:
    """Trees that share a name are several species if their folders or full names say so."""
    renamed = []
    for species, rivals in _by_species(candidates).items():
        paths = [PurePosixPath(rival.file) for rival in rivals]
        names = [species] * len(rivals)
        if _UNNAMED.fullmatch(species) and len({path.parent for path in paths}) > 1:
            shared = len(PurePosixPath(commonpath([path.parent for path in paths])).parts)
            folders = [path.parent.parts[shared:] for path in paths]
            names = [folder[0] for folder in folders] if all(folders) else names
        elif _is_tied(rivals):
            names = [_FEWEST_PARTS.sub("", path.name) or path.name for path in paths]
        renamed += [replace(r, species=name) for r, name in zip(rivals, names, strict=True)]
    return renamed
