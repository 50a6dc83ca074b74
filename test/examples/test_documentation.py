"""The guides' snippets run as they stand, and the reference is current."""

import re
import subprocess
import sys

from examples.hand_written import EXAMPLES
from lowtools.documentation import COMMAND

ROOT = EXAMPLES.parent


def page(name):
    return (ROOT / "docs" / name).read_text()


def snippets(name, language):
    return "".join(re.findall(f"```{language}\n(.*?)```", page(name), re.DOTALL))


def python(*arguments):
    """In a process of its own, since descriptor sets stay registered."""
    command = [sys.executable, *arguments]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    return run.stdout


def test_the_embedding_guide_runs():
    python("-c", snippets("embedding.md", "python"))


def test_the_simulator_reports_what_its_page_shows():
    assert python("-c", snippets("simulator.md", "python")) == snippets("simulator.md", "text")


def test_the_reference_is_current():
    is_current = python("-m", "lowtools.documentation") == page("reference.md")
    assert is_current, f"docs/reference.md is out of date; run `{COMMAND}`"
