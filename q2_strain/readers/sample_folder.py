"""The folders in which HUMAnN and MetaPhlAn leave a file for each sample."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from q2_strain.readers.files import naming, visible_files
from q2_strain.readers.humann import open_abundances, require_strata
from q2_strain.readers.metaphlan import open_clades, species_of
from q2_strain.readers.sample_tables import join_samples
from q2_strain.readers.stream import TableStream
from q2_strain.wording import some

GENES, PATHWAYS = "genefamilies", "pathabundance"
_PROFILES = r"metaphlan_(?:bugs_list|profile)|taxonomic_profile"
_OUTPUTS = re.compile(
    rf"{GENES}|{PATHWAYS}|{_PROFILES}|pathcoverage|_reactions|_humann\d?_temp/|\.log$"
    r"|bowtie2(?:out)?\.(?:bz2|txt)|bowtie2out|mapout|\.sam(?:\.bz2)?$"
)
# Enough for the encoding of a tool's own file, and little enough to do a thousand times.
_SAMPLE_BYTES = 1 << 14


def read_humann_folder(folder: Path, contents: str = GENES) -> TableStream:
    table = _join(folder, contents, open_abundances)
    return require_strata(table)


def read_metaphlan_folder(folder: Path) -> TableStream:
    return species_of(_join(folder, _PROFILES, open_clades))


def _join(folder: Path, wanted: str, open_file: Callable[[Path, int], TableStream]) -> TableStream:
    """The files that are named as `wanted`, or else all but the tools' other outputs."""
    paths = {path.relative_to(folder).as_posix(): path for path in visible_files(folder)}
    named = [file for file, path in paths.items() if re.search(wanted, path.name)]
    others = [file for file in paths if not _OUTPUTS.search(file)]
    if not named and not others:
        raise ValueError(
            f"No file has {wanted.replace('(?:', '(')!r} in its name; there are {some(paths)}. "
            "Gene families import as StrainHumannFolderFormat, pathways as "
            "StrainPathwayFolderFormat and profiles as StrainMetaphlanFolderFormat."
        )
    tables = {}
    for file in named or others:
        with naming(file):
            tables[file] = open_file(paths[file], _SAMPLE_BYTES)
    note = f"Left out, as not named like {named[0]}: {some(others, 20)}." if named else ""
    return replace(join_samples(tables), notes=(note,) if named and others else ())
