"""Metadata and ids as people bring them."""

import numpy as np
import pandas as pd
import pytest
import qiime2

from q2_strain.study.analysis import build_analysis
from q2_strain.study.design import build_design
from q2_strain.study.matching import match_samples
from q2_strain.study.outcomes.reading import Coding

N = 24
AGES = [str(20 + 7 * i % 31) for i in range(N)]


@pytest.fixture
def study_of(tmp_path):
    """Through a real metadata file, so that QIIME 2 decides each column's type."""

    def build(columns, outcome="y", **options):
        columns = {"y": ["0", "1"]} | columns
        frame = pd.DataFrame({name: np.resize(cells, N) for name, cells in columns.items()})
        frame.rename("s{:02}".format).to_csv(tmp_path / "m.tsv", sep="\t", index_label="id")
        metadata = qiime2.Metadata.load(str(tmp_path / "m.tsv")).to_dataframe()
        coding = Coding(*(options.pop(name, None) for name in ("case", "control", "levels")))
        return build_analysis(metadata, outcome, coding, **options)

    return build


@pytest.mark.parametrize(
    "control, case", [("0", "1"), ("FALSE", "TRUE"), ("no", "Yes"), ("Control", "Case")]
)
def test_plain_outcomes_need_no_case(study_of, control, case):
    study = study_of({"y": [control, case]})
    assert study.outcome.case == (case,) and list(study.y[:2]) == [0, 1]


@pytest.mark.parametrize("options", [{"case": ["1.0"]}, {"control": ["2"]}])
def test_either_side_codes_two_numbers(study_of, options):
    assert list(study_of({"y": ["2", "1"]}, **options).y[:2]) == [0, 1]


def test_other_levels_are_left_out_and_counted(study_of):
    study = study_of({"y": ["CRC", "adenoma", "healthy", ""]}, case=["CRC"], control=["healthy"])
    matched = study.match([f"s{i:02}" for i in range(N)], None, "the table")
    assert len(matched.ids) == 12
    assert {entry["reason"]: entry["count"] for entry in matched.dropped} == {
        "no value for 'y'": 6,
        "'y' is 'adenoma', which is neither case nor control": 6,
    }


@pytest.mark.parametrize("word", ["NA", "N/A", "nan", "None", "#N/A", "not provided", ""])
def test_missing_words_leave_a_number_numeric(study_of, word):
    study = study_of({"age": [word, *AGES[1:]]}, covariates=["age"])
    assert study.design(group_is_fixed=True).terms == ("(intercept)", "age")
    assert study.unusable.to_dict() == {"s00": "no value for 'age'"}
    assert study_of({"y": [word, *AGES[1:]]}).outcome.family == "continuous"


def test_na_is_no_level_but_none_is(study_of):
    study = study_of({"drug": ["None", "None", "oral", "oral", "NA", "NA"]}, covariates=["drug"])
    assert set(study.covariates["drug"]) == {"None", "oral"} and len(study.unusable) == 8


@pytest.mark.parametrize(
    "columns, options, message",
    [
        ({"y": ["CRC", "healthy"]}, {}, "Say which are the cases"),
        ({"y": ["1", "2"]}, {}, "Say which are the cases"),
        ({"y": ["CRC", "adenoma", "healthy"]}, {"case": ["CRC"]}, "Say which are the controls"),
        ({"y": ["CRC", "healthy"]}, {"case": ["crc"]}, "Did you mean 'CRC'"),
        ({}, {"case": ["1"], "control": ["1"]}, "both case and control"),
        ({"y": ["1"]}, {}, "one value only"),
        ({"Age": AGES}, {"covariates": ["age"]}, "Did you mean 'Age'"),
        ({"sex": ["Male", "male", "female"]}, {"covariates": ["sex"]}, "'Male' and 'male'"),
        ({"age": [">90", *AGES[1:]]}, {"covariates": ["age"]}, "but also '>90'"),
        ({"bmi": [f"{age},5" for age in AGES]}, {"covariates": ["bmi"]}, "decimal point"),
        ({"land": ["EU", "NA", "AS"]}, {"group": "land"}, "'NA' may be a missing value"),
        ({"copy": ["a", "b"]}, {"covariates": ["copy"]}, "'copy' alone decides"),
        ({"copy": ["5", "9"]}, {"covariates": ["copy"]}, "'copy' alone decides"),
        ({"y": AGES, "copy": AGES}, {"covariates": ["copy"]}, "'copy' alone decides"),
        ({}, {"covariates": ["y"]}, "cannot also be"),
        ({"tube": [f"t{i}" for i in range(N)]}, {"covariates": ["tube"]}, "'tube'.*like an id"),
        ({"y": ["a", "b", "c"]}, {"levels": ["a", "b"], "case": ["a"]}, "but not both"),
    ],
)
def test_refusals_name_the_cause(study_of, columns, options, message):
    with pytest.raises(ValueError, match=message):
        study_of(columns, **options)


def test_any_column_name_works_and_a_numeric_group_is_a_factor(study_of):
    columns = {"depth": AGES, "x": ["a", "a", "b"], "Study name": np.repeat(["1", "2", "3"], 8)}
    study = study_of(columns, covariates=["depth", "x"], group="Study name")
    depths = pd.DataFrame({"depth": np.arange(N) ** 2.0, "core_share": 1.0})
    terms = study.with_depths(depths).design(group_is_fixed=True).terms
    assert terms[1:] == ("depth", "x[b]", "(depth)", "Study name[2]", "Study name[3]")


def test_subjects_take_means_and_modes(study_of):
    columns = {"y": np.repeat(["0", "1"], 3), "who": np.repeat(list("abcdefgh"), 3)}
    columns |= {"age": ["10", "20", "60"], "site": ["gut", "oral", "oral"]}
    merged, member = study_of(columns, covariates=["age", "site"], subject="who").by_subject()
    assert merged.covariates.loc["b"].tolist() == [30, "oral"] and merged.y["b"] == 1
    assert list(member[:4]) == [0, 0, 0, 1]


def test_constant_and_aliased_terms_are_dropped_and_noted():
    age = np.arange(9.0) + 1e6
    design = build_design(pd.DataFrame({"age": age, "site": "a", "months": 12 * age}))
    assert design.terms == ("(intercept)", "age")
    assert design.note == "site dropped as constant; months dropped as aliased"


def test_ids_are_opaque_text():
    ids = ["7", "007", "a #1", "S10", "x~~~y,z"]
    matched = match_samples(ids, ["007", "a #1", "x~~~y,z", "S1"])
    assert list(matched.positions) == [1, 2, 4]
    assert [entry["count"] for entry in matched.dropped] == [2, 1]


@pytest.mark.parametrize(
    "data", [["a", "b_bowtie2", "c_bowtie2"], ["a.", "b.", "c."], ["a", "run.b", "c_R1"]]
)
def test_the_pattern_offered_for_a_near_miss_mends_it(data):
    with pytest.raises(ValueError, match="trim_pattern") as refusal:
        match_samples(data, "abc")
    pattern = str(refusal.value).split("trim_pattern to '")[1].split("'")[0]
    assert list(match_samples(data, "abc", pattern).ids) == ["a", "b", "c"]


@pytest.mark.parametrize(
    "data, metadata, pattern, message",
    [
        (["a"], ["z"], None, "There are 'a' in the table, and 'z' in the metadata"),
        (["a", "b"], ["a", "b_gut"], None, "In the metadata, 1 are an id in the table plus '_gut'"),
        (["a", "b.1"], ["a", "b-1"], None, "only in case or punctuation"),
        (["a", "X12"], ["a", "12"], None, r"trim_pattern to '\^X'"),
        (["a_1", "a_2"], ["a"], r"_\d", "both become 'a'"),
        (["a"], ["a"], "(", "not a regular expression"),
    ],
)
def test_id_refusals(data, metadata, pattern, message):
    with pytest.raises(ValueError, match=message):
        match_samples(data, metadata, pattern)


def test_a_replicate_of_a_matched_sample_is_no_near_miss():
    assert list(match_samples(["a", "a_TR"], ["a", "b"]).ids) == ["a"]
