"""The manual's commands run, and what is generated is up to date."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from bayesden.files.signals import open_signal
from bayesden.recipe import Recipe
from man.generate import contexts, pages
from sample_data.generate import main as generate_samples
from tests.material import ROOT, SAMPLES, files_in


@pytest.fixture
def shell(tmp_path):
    """Runs a script as a user would, in a folder that has the samples."""
    shutil.copytree(SAMPLES, tmp_path / "sample_data")
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])

    def run(script, program=("bash", "-euo", "pipefail", "-c")):
        for tool in ("sox", "ffmpeg"):
            if f"{tool} " in script and not shutil.which(tool):
                pytest.skip(f"{tool} is not installed")
        ran = subprocess.run(
            [*program, script], cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True
        )
        assert ran.returncode == 0, script + ran.stderr.decode()

    return run


@pytest.mark.parametrize("page", ["README.md", "docs/cookbook.md", "docs/python.md"])
def test_a_pages_examples_run(shell, page):
    """Blocks marked `console` install or test the project, and are left to `.ci/run`."""
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert blocks
    for language, code in blocks:
        shell(code) if language == "sh" else shell(code, [sys.executable, "-c"])


@pytest.mark.parametrize("context", contexts(), ids=lambda context: context.info_name)
def test_the_helps_examples_run(shell, context):
    examples = context.command.epilog.partition("Examples:\n")[2]
    assert "bayesden" in examples
    shell(examples)


def test_the_man_pages_are_fresh():
    written = {path.name: path.read_text() for path in (ROOT / "man").glob("*.1")}
    assert written == pages(), "run: make man"


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_samples_are_what_their_script_makes(tmp_path):
    generate_samples(tmp_path)
    for name in files_in(tmp_path):
        with (
            open_signal(str(tmp_path / name), Recipe()) as made,
            open_signal(str(SAMPLES / name), Recipe()) as kept,
        ):
            np.testing.assert_allclose(
                made.signal.stream.whole(), kept.signal.stream.whole(), atol=1e-4
            )
