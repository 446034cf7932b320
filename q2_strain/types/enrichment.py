"""An enrichment result as a table: the probability that each genome has each gene."""

import biom
from q2_types.feature_table import BIOMV210Format
from qiime2.plugin import Plugin

from q2_strain.data.results import ResultFolder
from q2_strain.types.results import StrainEnrichmentDirFmt


def posterior_file(folder: StrainEnrichmentDirFmt) -> BIOMV210Format:  # type: ignore[valid-type]
    from q2_strain.models.happi.stored_fits import posterior_table
    from q2_strain.tables.biom_writer import write_biom

    result = BIOMV210Format()
    write_biom(str(result), *posterior_table(ResultFolder(str(folder))))
    return result


def posterior_in_memory(folder: StrainEnrichmentDirFmt) -> biom.Table:  # type: ignore[valid-type]
    file = posterior_file(folder)
    return biom.load_table(str(file))


def register(plugin: Plugin) -> None:
    plugin.register_transformer(posterior_file)
    plugin.register_transformer(posterior_in_memory)
