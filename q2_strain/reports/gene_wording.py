"""What the gene report says in words."""

import pandas as pd

from q2_strain.reports import page
from q2_strain.reports.gene_calls import GeneCalls
from q2_strain.reports.opening import count, once_adjusted, some, unit_of

HINTS = {
    "call": "gene: passes the lineage test. lineage: passes only the plain test. "
    "unadjusted: passes the plain test, and had no other",
    "estimate": "The log odds ratio for a binary outcome, else the change in the outcome",
    "q_value": "The plain test's false discovery rate, across all species",
    "q_lineage": "The false discovery rate after adjusting for lineage, across all species",
    "block_size": "The genes of the species that go with this one (r² > 0.7), itself included",
    "block_hit": "Whether the summed effect of its block is a hit",
    "explained_by": "A column that you did not name. With it in the model, the call would go",
    "n_mixed": "Samples that seem to hold several strains",
    "n_present": "The samples that carry it",
    "n_hits": "Genes that pass the plain test, or the horseshoe's rule",
}
_SAMPLE_LOSSES = {
    "n_poorly_covered": "poorly covered",
    "n_in_poorly_covered_subjects": "of a subject with most samples poorly covered",
    "n_in_one_sided_levels": "in a study or level with only one outcome",
}
_GENE_LOSSES = {
    "n_genes_filtered": "too rare or too common to test",
    "n_genes_untested": "no test was possible beside the covariates",
}


def findings(calls: GeneCalls) -> list[str]:
    tested = f"{count(len(calls.genes), 'gene')} in {len(calls.rows):,} species"
    if calls.is_horseshoe:
        hits = _called(calls, "gene", "with the outcome when all genes are fitted jointly")
        hits += _called(
            calls, "block", "with the outcome together, though no one of them can be singled out"
        )
        doubted = int(calls.genes["outlier_driven"].sum())
        tail = [
            f"Not called, as a few extreme outcomes explain the effect: {count(doubted, 'gene')}."
        ]
        return (hits or [f"The horseshoe has no hit, of {tested}."]) + tail * bool(doubted)
    rate = f"at a false discovery rate of {100 * calls.run['settings']['alpha']:g}%"
    own = _called(calls, "gene", f"with the outcome whatever the lineage, {rate}")
    others = [
        *_called(calls, "lineage", "with it only until lineage is adjusted for"),
        *_called(calls, "unadjusted", f"with the outcome {rate}, with no test for lineage"),
    ]
    if not own and not others:
        return [f"No gene goes with the outcome {rate}, of {tested}."]
    if not own and calls.has_lineage_test:
        own = [f"No gene goes with the outcome whatever the lineage, {rate}."]
    return own + [f"{sentence} Such genes may only mark a clade." for sentence in others]


def _called(calls: GeneCalls, call: str, how: str) -> list[str]:
    """The sentence "5 genes in 3 blocks go `how` (in E. coli).", if any gene has this call."""
    genes = calls.called(call)
    if genes.empty:
        return []
    blocks = genes["lead"].nunique()
    together = f" in {count(blocks, 'block')}" if blocks < len(genes) else ""
    verb = "goes" if len(genes) == 1 else "go"
    species = genes["species"].value_counts().index
    where = f" (in {some(species, 3)})" if len(calls.species) > 1 else ""
    doubt, causes = "", genes.loc[genes["explained_by"] != "", "explained_by"]
    if len(causes):
        which = "not" if len(causes) == len(genes) else f"for {len(causes):,} of them not"
        doubt = f", but {which} {once_adjusted(causes, calls.run)}"
    return [f"{count(len(genes), 'gene')}{together} {verb} {how}{where}{doubt}."]


def tiles(calls: GeneCalls) -> dict[str, int]:
    found = calls.genes["kind"].value_counts()
    labels = {"gene": "hits", "block": "genes in block hits"} if calls.is_horseshoe else {}
    if calls.has_lineage_test:
        labels = {"gene": "genes on their own", "lineage": "hits that lineage may explain"}
    if "unadjusted" in found or not labels:
        labels["unadjusted"] = "hits with no lineage test"
    counts = {label: int(found.get(call, 0)) for call, label in labels.items()}
    if explained := int((calls.genes["explained_by"] != "").sum()):
        counts["of these, removed by a column that you did not name"] = explained
    return counts | {"genes tested": len(calls.genes), "species fitted": len(calls.rows)}


def left_out(calls: GeneCalls) -> list[str]:
    fitted = calls.species[calls.species["status"] == "fitted"]
    sentences = _losses(fitted.sum(numeric_only=True), ", summed over species" * (len(fitted) > 1))
    if "lineage_reason" in fitted:
        reasons = fitted[fitted["lineage_reason"] != ""].groupby("lineage_reason")["species"]
        sentences += [f"No lineage test for {some(list(s), 3)}: {why}." for why, s in reasons]
    if len(noted := fitted.loc[fitted["note"] != "", "species"]):
        sentences.append(f"Some covariates in {some(list(noted), 3)}: see each one's page.")
    return sentences


def species_notes(calls: GeneCalls, genes: pd.DataFrame, summary: pd.Series) -> list[page.Element]:
    unit = unit_of(calls.run)
    cases = summary.get("n_cases")
    among = "" if pd.isna(cases) else f", {int(cases):,} of them cases"
    found = genes["kind"].value_counts().drop("none", errors="ignore")
    called = ", ".join(f"{number:,} {call}" for call, number in found.items()) or "none"
    text = (
        f"{count(len(genes), 'gene')} in {count(int(summary['n_samples']), unit)}{among}. "
        f"Calls: {called}."
    )
    if "n_changing_subjects" in summary:
        changing, subjects = (int(summary[f"n_{which}subjects"]) for which in ("changing_", ""))
        text += f" The outcome changes in {changing:,} of their {count(subjects, 'subject')}."
    if summary["n_mixed"] > 0:
        text += f" Several strains seem to be in {count(int(summary['n_mixed']), 'sample')}."
    losses = [*_losses(summary, ""), *filter(None, [summary["note"]])]
    blocks = [page.paragraph(text + (f" Left out: {' '.join(losses)}" if losses else ""))]
    if reason := summary.get("lineage_reason"):
        blocks.append(page.warning(f"No lineage test ({reason}), so a hit may only mark a clade."))
    return blocks


def _losses(totals: pd.Series, scope: str) -> list[str]:
    return [
        f"{count(int(totals[column]), noun)}{scope}: {reason}."
        for noun, reasons in (("sample", _SAMPLE_LOSSES), ("gene", _GENE_LOSSES))
        for column, reason in reasons.items()
        if totals.get(column, 0) > 0
    ]
