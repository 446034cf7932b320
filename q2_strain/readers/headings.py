"""What a column's heading says, also after R's `make.names` has mangled it."""

import re

_SAMPLE = re.compile(r"samples?(id|name)?")
_GENOME = re.compile(r"(usergenome|genome|bin|mag|isolate)(id|name)?")
_OTHER_ID = re.compile(r"(feature|otu)(id|name)?|id|name|layers")
_FEATURE = re.compile(
    r"(gene|clade|pathway|species|taxon)s?(id|name)?|genefamily.*|pathwayhumann.*|taxonomy|key"
    r"|allelename|cluster\d+id"
)
# As R, readr, data.table and pandas call a column that had no heading.
_UNNAMED = re.compile(r"|X(\.\d+)?|\.\.\.\d+|V1|Unnamed[:.][ .]0(\.\d+)?|index|Row\.names")


def plain(heading: str) -> str:
    """Only the letters and digits, in lower case: `X.OTU.ID` and `#OTU ID` are both `otuid`."""
    return re.sub(r"^X(?=\.)|[\W_]", "", heading).lower()


def is_unnamed(heading: str) -> bool:
    return bool(_UNNAMED.fullmatch(heading))


def names_samples(heading: str) -> bool:
    return bool(_SAMPLE.fullmatch(plain(heading)))


def names_genomes(heading: str) -> bool:
    return bool(_GENOME.fullmatch(plain(heading)))


def names_sheet_ids(heading: str) -> bool:
    other = _OTHER_ID.fullmatch(plain(heading))
    return bool(other) or names_samples(heading) or names_genomes(heading)


def is_tools_id_heading(heading: str) -> bool:
    return bool(
        re.fullmatch(r"gene(id)?|genefamily.*|pathway(humann.*)?|cladename", plain(heading))
    )


def names_ids(heading: str) -> bool:
    """Whether it heads the ids of a sheet or of a table."""
    return names_sheet_ids(heading) or bool(_FEATURE.fullmatch(plain(heading)))
