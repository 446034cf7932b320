import os
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def shared_data():
    """Published data and the R packages' results on them, which are not ours to distribute."""
    folder = Path(os.environ.get("STRAIN_DATA", CHECKOUT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no reference data in {folder}; set STRAIN_DATA")
    return folder


@pytest.fixture(scope="session")
def strain():
    """The plugin's actions, through the Artifact API."""
    from qiime2.plugins.strain import actions

    return actions
