import pandas as pd
import pytest

from q2_strain.tables.species_names import match_species

GENUS = "k__Bacteria|p__Bacteroidetes|g__Bacteroides"
OVATUS = f"{GENUS}|s__Bacteroides_ovatus"


@pytest.mark.parametrize(
    ("name", "other", "rule"),
    [
        ("g__Bacteroides.s__Bacteroides_ovatus", OVATUS, "name"),
        ("g__Bacteroides.s__Bacteroides_ovatus", OVATUS.replace("|", "; "), "name"),
        ("g__Bacteroides.s__Bacteroides_ovatus", "Bacteroides ovatus", "name"),
        ("g__Bacteroides.s__Bacteroides_ovatus", f"{OVATUS}|t__SGB1871", "name"),
        ("s__Bacteroides_ovatus.t__SGB1871", OVATUS, "name"),
        ("s__Bacteroides_ovatus.t__SGB1871", "t__SGB1871", "SGB"),
        ("s__Bacteroides_vulgatus.t__SGB1814", "s__Phocaeicola_vulgatus|t__SGB1814", "SGB"),
        ("s__Anaerostipes_hadrus.t__SGB4540_group", "t__SGB4540", "SGB"),
        ("t__SGB2091", "g__GGB1511|s__GGB1511_SGB2091", "SGB"),
        ("007", "007", "id"),
    ],
)
def test_spellings_of_one_species_match(name, other, rule):
    found = match_species([name], ["t__SGB18", GENUS, other])
    assert (found.matches, found.matched_by) == ({name: other}, {name: rule})
    assert found.unmatched_others == ["t__SGB18", GENUS]


@pytest.mark.parametrize(
    ("name", "other"),
    [
        ("s__Bacteroides_ovatus.t__SGB1871", f"{OVATUS}|t__SGB9999"),
        ("t__SGB187", "t__SGB1871"),
        ("g__Bacteroides.s__Bacteroides_ovatus", f"{OVATUS}_CAG_22"),
        ("g__Bacteroides.s__Bacteroides_ovatus", "t__SGB1871"),
    ],
)
def test_other_organisms_do_not_match(name, other):
    found = match_species([name], [other], source="the trees")
    assert (found.matches, found.unmatched_others) == ({}, [other])
    assert "no match in the trees" in found.unmatched[name]


def test_a_species_takes_its_own_row_and_an_sgb_its_own():
    rows = [OVATUS, f"{OVATUS}|t__SGB1", f"{OVATUS}|t__SGB2"]
    found = match_species(["s__Bacteroides_ovatus", "s__Bacteroides_ovatus.t__SGB2"], rows)
    assert list(found.matches.values()) == [rows[0], rows[2]]
    ambiguous = match_species(["s__Bacteroides_ovatus"], rows[1:])
    assert "choose one" in ambiguous.unmatched["s__Bacteroides_ovatus"]


def test_sgbs_may_be_given_beside_the_names():
    found = match_species(["t__SGB1", "t__SGB2"], [OVATUS], other_sgbs={OVATUS: "SGB1,SGB2"})
    assert found.matches == {"t__SGB1": OVATUS, "t__SGB2": OVATUS}


def test_species_names_come_first_and_never_fall_back():
    names = pd.DataFrame({"other": ["t__SGB7", "gone", "x"]}, ["s__A_a", "g__B.s__B_b", "absent"])
    found = match_species(["g__A.s__A_a", "g__B.s__B_b"], ["s__A_a", "s__B_b", "t__SGB7"], names)
    assert found.matches == {"g__A.s__A_a": "t__SGB7"}
    assert found.matched_by == {"g__A.s__A_a": "species_names"}
    assert "maps it to 'gone'" in found.unmatched["g__B.s__B_b"]


def test_species_names_of_the_wrong_shape_or_direction_are_refused():
    with pytest.raises(ValueError, match="has 2 columns"):
        match_species(["a"], ["b"], pd.DataFrame({"x": ["b"], "y": ["b"]}, ["a"]))
    with pytest.raises(ValueError, match="table's names are the ids"):
        match_species(["a"], ["b"], pd.DataFrame({"x": ["a"]}, ["b"]))
