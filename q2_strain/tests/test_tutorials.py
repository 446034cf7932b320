"""Follows each tutorial as a user would: its blocks in order, in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from q2_strain.tests.conftest import CHECKOUT

TUTORIALS = sorted((CHECKOUT / "docs" / "tutorials").glob("*.md"))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    """This Python's commands, with a plugin list that no earlier run has cached."""
    return {
        **{name: value for name, value in os.environ.items() if name != "Q2CLIDEV"},
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "CONDA_PREFIX": str(tmp_path_factory.mktemp("prefix")),
    }


@pytest.mark.cli
@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_tutorial_runs(page, tmp_path, environment):
    for language, command in (("bash", ["bash", "-euo", "pipefail"]), ("python", [sys.executable])):
        script = "\n".join(blocks(page, language))
        assert script, f"no {language} block"
        run = subprocess.run(
            [*command, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert run.returncode == 0, run.stdout + run.stderr
    assert list(tmp_path.rglob("*.qzv"))
