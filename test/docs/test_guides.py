"""The guides' snippets run as they stand, and the reference is current."""

import subprocess
import sys

from lowtools.cli.documentation import COMMAND
from manual import ROOT, page, snippets


def python(*arguments):
    """In a process of its own, since descriptor sets stay registered."""
    command = [sys.executable, *arguments]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    return run.stdout


def test_the_embedding_guide_runs():
    python("-c", "".join(snippets("embedding.md", "python")))


def test_the_simulator_reports_what_its_page_shows():
    program = snippets("simulator.md", "python")[0]
    shown = snippets("simulator.md", "text")[0]
    assert python("-c", program) == shown


def test_the_reference_is_current():
    is_current = python("-m", "lowtools.cli.documentation") == page("reference.md")
    assert is_current, f"docs/reference.md is out of date; run `{COMMAND}`"
