"""`StrainTrees`: one Newick tree for each species."""

import sys
from pathlib import Path

from q2_types.distance_matrix import LSMatFormat
from q2_types.tree import NewickFormat, Phylogeny, Rooted, Unrooted
from qiime2.plugin import Plugin, SemanticType, ValidationError, model

from q2_strain.trees.folder import TreeFolder
from q2_strain.trees.phylogenies import Phylogenies
from q2_strain.wording import some

StrainTrees = SemanticType("StrainTrees")
ANY_TREES = StrainTrees | Phylogeny[Rooted | Unrooted]


class StrainTreeFileFormat(model.BinaryFileFormat):
    """Any file of a tree folder. The folder decides which are trees."""

    def _validate_(self, level: str) -> None:
        pass


class StrainTreesDirectoryFormat(model.DirectoryFormat):
    """A folder of Newick or NEXUS files, each named for its species, as StrainPhlAn writes."""

    files = model.FileCollection(r".+", format=StrainTreeFileFormat)

    @files.set_path_maker
    def _file_path(self, name: str) -> str:
        return name

    def _validate_(self, level: str) -> None:
        try:
            folder = TreeFolder(self.path)
            if level == "max":
                for species in folder.files:
                    folder.read(species)
        except ValueError as error:
            raise ValidationError(str(error)) from None
        if not folder.files and not folder.skipped_species:
            files = (f"{file} ({why})" for file, why in folder.skipped_files.items())
            raise ValidationError(
                f"The folder holds no Newick tree to use, only: {some(files, 5, quote=False)}."
            )
        if level == "max":
            for file, reason in folder.skipped_files.items():
                print(f"Skipped {file}: {reason}.", file=sys.stderr)


def _read_folder(folder: StrainTreesDirectoryFormat) -> Phylogenies:
    return Phylogenies.from_folder(Path(str(folder)))


# q2-types' own TreeNode view would turn the tip a_1 into "a 1".
def _read_tree(file: NewickFormat) -> Phylogenies:
    return Phylogenies.from_newick(Path(str(file)))


def _read_distances(file: LSMatFormat) -> Phylogenies:
    return Phylogenies.from_distances(Path(str(file)))


def register(plugin: Plugin) -> None:
    for transformer in (_read_folder, _read_tree, _read_distances):
        plugin.register_transformer(transformer)
    plugin.register_formats(StrainTreeFileFormat, StrainTreesDirectoryFormat)
    plugin.register_semantic_types(StrainTrees)
    plugin.register_artifact_class(
        StrainTrees,
        StrainTreesDirectoryFormat,
        description="A tree of strains for each species, with samples as tips.",
    )
