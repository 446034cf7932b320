"""Small files in each tool's layout, and a way to see what a reader makes of them."""

import numpy as np
import pandas as pd

from q2_strain.readers.humann import read_humann
from q2_strain.readers.metaphlan import read_metaphlan
from q2_strain.readers.pangenome import read_pangenome
from q2_strain.readers.sheet import read_sheet

HUMANN = """\
# Gene Family\ta_Abundance-RPKs\tb_Abundance-RPKs\tc_Abundance-RPKs
UNMAPPED\t10.0\t20.0\t30.0
UniRef90_A: 5"-kinase, putative\t1.5\t0\t2e-12
UniRef90_A: 5"-kinase, putative|g__X.s__X_y\t1.5\t0\t0.0000000000
UniRef90_A: 5"-kinase, putative|unclassified\t0\t0\t2e-12
UniRef90_B|s__X_z.t__SGB123\t0\t100\t0
"""

METAPHLAN = """\
#mpa_vJun23_CHOCOPhlAnSGB_202403
clade_name\ta_taxonomic_profile\tb.metaphlan
UNCLASSIFIED\t20.0\t0.0
k__B\t80.0\t100.0
k__B|g__X\t80.0\t100.0
k__B|g__X|s__X_y\t50.0\t100.0
k__B|g__X|s__X_z\t30.0\t0.0
k__B|g__X|s__X_y|t__SGB1\t40.0\t100.0
k__B|g__X|s__X_y|t__SGB2_group\t10.0\t0.0
k__B|g__X|s__X_z|t__SGB3\t30.0\t0.0
"""

RTAB = """\
Gene\t007\t7\t6259_5#14
rpmG~~~rpmG_2\t1\t1\t1
a|b, c\t0\t2\t0
42\t1\t0\t0
"""

ROARY = """\
"Gene","Non-unique Gene name","Annotation","No. isolates","QC","g1","g2","g3"
"dnaA","","initiator, chromosomal","3","","g1_001","g2_001\tg2_002","g3_001"
"group_1","tetM","the ""M"" protein","1","","","g2_050",""
"""

ANVIO = """\
unique_id\tgene_cluster_id\tgenome_name\tCOG20_FUNCTION_ACC\tCOG20_FUNCTION\taa_sequence
1\tGC_1\tg1\tCOG2\tAmylase\tMKV
2\tGC_1\tg1\tCOG1\tKinase\tMKL
3\tGC_1\tg2\tNone\tNone\tMKI
4\tGC_2\tg2\t\t\tMAA
"""

SHEET = """\
sample_id\tage\tStudy name\tbarcode
007\t61.5\tNorth, rural\t001
7\tNA\tNone\t1
"""


def read_frame(reader, path):
    """Features x samples, followed by any annotations."""
    table = reader(path)
    if isinstance(table, pd.DataFrame):
        return table
    return pd.concat(
        pd.DataFrame(
            np.asarray(rows.values.toarray(), float), list(rows.ids), table.sample_ids
        ).assign(**rows.metadata)
        for rows in table.checked_rows()
    )


def read_text(reader, folder, text, name="table.tsv"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_frame(reader, folder / name)


def write_folder(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


EXAMPLES = {
    "humann": (read_humann, HUMANN),
    "metaphlan": (read_metaphlan, METAPHLAN),
    "rtab": (read_pangenome, RTAB),
    "roary": (read_pangenome, ROARY),
    "anvio": (read_pangenome, ANVIO),
    "sheet": (read_sheet, SHEET),
}
