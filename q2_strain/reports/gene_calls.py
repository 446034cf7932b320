"""A gene-effects result, ranked, with its hits gathered into blocks that are carried together."""

import numpy as np
import pandas as pd

from q2_strain.data.results import ResultFolder
from q2_strain.models.genes.tables import TENTHS
from q2_strain.reports.figures import COLOURS
from q2_strain.stats.patterns import BLOCK_R2
from q2_strain.wording import some

# The kinds of call, strongest first, with their colours.
CALLS = {
    "gene": COLOURS["hit"],
    "block": COLOURS["levels"][0],
    "unadjusted": COLOURS["main"],
    "lineage": COLOURS["lineage"],
    "none": COLOURS["none"],
}
_SHARES = np.zeros(128, dtype=np.float32)
_SHARES[TENTHS] = np.arange(11) / 10


class GeneCalls:
    """`genes` has each species' rows together, strongest first, and these further columns.

    `kind`: its call, or `block` where the horseshoe's hit is a block's summed effect.
    `lead`: the row of the strongest gene of its block. `carriage`: its text, where it is stored.
    `label`: its annotation, else its name.
    """

    def __init__(self, effects: ResultFolder, annotations: pd.DataFrame | None = None) -> None:
        self.run = effects.run
        self.species = effects.table("species")
        genes = effects.table("genes")
        self.is_horseshoe = "p_value" not in genes
        self.has_lineage_test = not self.is_horseshoe and bool(genes["p_lineage"].count())
        self.uses_presence = self.run["settings"].get("predictor", "presence") == "presence"

        has_depths = effects.table("samples", ["depth"])["depth"].notna().any()
        self.has_depth = bool(has_depths and self.run["settings"].get("adjust_depth"))

        genes["kind"] = genes["call"]
        if self.is_horseshoe:
            genes.loc[genes["block_hit"] & (genes["call"] == "none"), "kind"] = "block"
        genes["tier"] = pd.Categorical(genes["kind"], list(CALLS)).codes
        genes["weakness"] = self._weakness(genes)
        by_species = pd.factorize(genes["species"], sort=True)[0]
        genes = genes.take(np.lexsort((genes["weakness"], genes["tier"], by_species)))
        genes.index = pd.RangeIndex(len(genes))
        stored = effects.table("carriage").set_index("feature_id")["carriage"]
        genes["carriage"] = genes["feature_id"].map(stored)
        genes["label"] = genes["name"]
        self.annotation_columns = [] if annotations is None else annotate(genes, annotations)

        ends = np.cumsum(np.bincount(by_species))
        self.rows = {
            genes["species"].iat[start]: slice(start, end)
            for start, end in zip([0, *ends[:-1]], ends, strict=True)
        }
        # Genes that are carried alike may differ in abundance, and then in their effects.
        genes["lead"] = genes.index
        if self.uses_presence:
            genes["lead"] = np.concatenate([_leads(genes.iloc[r]) for r in self.rows.values()])
        self.genes = genes

    def _weakness(self, genes: pd.DataFrame) -> pd.Series:
        if self.is_horseshoe:
            return -genes["estimate"].abs()
        return genes["p_lineage"].where(genes["call"] == "gene", genes["p_value"])

    def of(self, species: str) -> pd.DataFrame:
        return self.genes.iloc[self.rows[species]]

    def called(self, kind: str) -> pd.DataFrame:
        return self.genes[self.genes["tier"] == list(CALLS).index(kind)]

    def blocks(self, kind: str, most: int) -> tuple[pd.DataFrame, int]:
        """The lead genes of the strongest blocks with this kind of call, and how many there are."""
        called = self.called(kind)
        leads = called.loc[called.index == called["lead"]]
        top = leads.sort_values("weakness", kind="stable")[:most]
        members = called[called["lead"].isin(top.index)].groupby("lead")["gene"]
        return top.assign(n_genes=members.size(), genes=members.agg(" ".join)), len(leads)

    def for_table(self, genes: pd.DataFrame) -> pd.DataFrame:
        """These rows with the result's own columns, and their block's lead gene by name."""
        block = self.genes["gene"].to_numpy()[genes["lead"]]
        return genes.drop(columns=["kind", "tier", "weakness", "carriage", "label", "lead"]).assign(
            block=block
        )


def _leads(genes: pd.DataFrame) -> np.ndarray:
    """Each gene joins the strongest gene of its own call that nearly the same samples carry."""
    lead = genes.index.to_numpy().copy()
    stored = np.flatnonzero(genes["carriage"].notna())
    if len(stored):
        text = "".join(genes["carriage"].iloc[stored]).encode()
        shares = _SHARES[np.frombuffer(text, np.uint8).reshape(len(stored), -1)]
        shares -= shares.mean(axis=1, keepdims=True)
        shares /= np.maximum(np.linalg.norm(shares, axis=1, keepdims=True), 1e-6)
        tier = genes["tier"].to_numpy()[stored]
        alike = (shares @ shares.T > np.sqrt(BLOCK_R2)) & (tier[:, None] == tier)
        free = np.ones(len(stored), dtype=bool)
        for gene in np.flatnonzero(alike.sum(axis=1) > 1):
            if free[gene]:
                lead[stored[alike[gene] & free]] = lead[stored[gene]]
                free &= ~alike[gene]
    # A gene whose carriage is not stored can still join one with exactly its pattern.
    same = genes["pattern"].to_numpy() * len(CALLS) + genes["tier"].to_numpy()
    return pd.Series(lead).groupby(same).transform("min").to_numpy()


def annotate(genes: pd.DataFrame, annotations: pd.DataFrame) -> list[str]:
    """Add the annotations' columns, by feature id or else by gene. The first text is the label."""
    by_feature, by_gene = (
        annotations.index.get_indexer(genes[id_]) for id_ in ("feature_id", "gene")
    )
    row = np.where(by_feature >= 0, by_feature, by_gene)
    if (row < 0).all():
        raise ValueError(
            f"No id of the annotations ({some(annotations.index, 3)}) is a gene of the result "
            f"({some(genes['gene'], 3)}). Give genes or whole feature ids as their ids."
        )
    added = []
    for name, column in annotations.items():
        taken = name in genes or name in ("lead", "block", "genes", "n_genes")
        added.append(f"{name} (annotation)" if taken else name)
        genes[added[-1]] = column.reset_index(drop=True).reindex(row).to_numpy()
    if texts := [name for name in added if genes[name].dtype == object]:
        genes["label"] = genes[texts[0]].where(genes[texts[0]].notna(), genes["name"])
    return added
