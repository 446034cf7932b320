"""A folder of Newick files, one a species: what a `StrainTrees` artifact holds.

Any folder of trees will do, and the file names then give the species. A folder
written here also has an index, so that any species name survives, and may have each
tip's sequencing depth.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from q2_strain.data.results import read_known_columns, read_tsv, write_tsv
from q2_strain.runtime.full_disk import explain_full_disk
from q2_strain.study.depth import DEPTH_COLUMNS
from q2_strain.trees.choice import choose_trees
from q2_strain.trees.newick import format_newick, read_newick
from q2_strain.trees.tree import Tree

INDEX_FILE = "strain-species.tsv"
DEPTH_FILE = "strain-depths.tsv"

_INDEX_COLUMNS = ["species", "file", "n_tips", "source", "status", "reason"]
_DEPTH_COLUMNS = ["species", "sample_id", *DEPTH_COLUMNS]
GIVEN = "given"


@dataclass(frozen=True)
class SpeciesTree:
    species: str
    tree: Tree
    depths: pd.DataFrame | None = None  # by tip name
    source: str = GIVEN

    @property
    def has_outdated_depths(self) -> bool:
        """Format version 1 has only the median abundance, which depends on the table's unit."""
        return self.depths is not None and bool(self.depths["core_share"].isna().any())


class TreeFolder:
    """Lists the folder at once, and reads a tree only when asked for it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files: dict[str, str] = {}  # species -> file, sorted by species
        self.skipped_files: dict[str, str] = {}  # file -> reason
        self.skipped_species: dict[str, str] = {}  # species with no tree -> reason
        self._list(self._read_index())

    def read(self, species: str) -> SpeciesTree:
        file = self.files[species]
        tree = read_newick(self.path / file, file)
        return SpeciesTree(species, tree, self._depths.get(species), self._sources.get(file, GIVEN))

    @cached_property
    def _depths(self) -> dict[str, pd.DataFrame]:
        if not (path := self.path / DEPTH_FILE).exists():
            return {}
        kinds = {name: "float64" if name in DEPTH_COLUMNS else "string" for name in _DEPTH_COLUMNS}
        table = read_known_columns(path, kinds).reindex(columns=list(kinds)).set_index("sample_id")
        return {str(species): rows[DEPTH_COLUMNS] for species, rows in table.groupby("species")}

    def _read_table(self, name: str, columns: list[str]) -> pd.DataFrame:
        if not (self.path / name).exists():
            return pd.DataFrame(columns=columns)
        return read_tsv(self.path / name, dict.fromkeys(columns, "string"))

    def _read_index(self) -> dict[str, str]:
        index = self._read_table(INDEX_FILE, _INDEX_COLUMNS)
        absent = index[index.file == ""]
        self.skipped_species = dict(zip(absent.species, absent.reason, strict=True))
        self._sources = dict(zip(index.file, index.source, strict=True))
        return dict(zip(index.file, index.species, strict=True))

    def _list(self, indexed: dict[str, str]) -> None:
        paths = (path for path in sorted(self.path.rglob("*")) if not path.is_dir())
        names = (path.relative_to(self.path).as_posix() for path in paths)
        files = [n for n in names if "/." not in f"/{n}" and n not in (INDEX_FILE, DEPTH_FILE)]
        self.files, self.skipped_files = choose_trees(self.path, files, indexed)
        for species in self.files:
            self.skipped_species.pop(species, None)


@explain_full_disk()
def write_tree_folder(
    path: Path, trees: Iterable[SpeciesTree], skipped: Mapping[str, str] | None = None
) -> None:
    """Write each tree as it comes. `skipped` says why other species have none."""
    path.mkdir(parents=True, exist_ok=True)
    index, depths = [], []
    taken: set[str] = set()
    for entry in trees:
        stem = re.sub(r"[^A-Za-z0-9_.-]|^\.", "_", entry.species)[:120] or "_"
        file, copy = f"{stem}.nwk", 1
        while file.lower() in taken:  # some file systems ignore case
            copy += 1
            file = f"{stem}-{copy}.nwk"
        taken.add(file.lower())
        (path / file).write_text(format_newick(entry.tree), encoding="utf-8")
        index.append((entry.species, file, len(entry.tree.names), entry.source, "ok", ""))
        if entry.depths is not None:
            depths += [(entry.species, *tip) for tip in entry.depths.itertuples()]
    index += [(name, "", 0, "", "skipped", why) for name, why in (skipped or {}).items()]
    write_tsv(pd.DataFrame(index, columns=_INDEX_COLUMNS), path / INDEX_FILE)
    if depths:
        write_tsv(pd.DataFrame(depths, columns=_DEPTH_COLUMNS), path / DEPTH_FILE)
