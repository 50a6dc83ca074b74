import shutil
import subprocess
import sys
from pathlib import Path

from manual import ROOT, snippets


def test_the_examples_in_the_guide_pass(tmp_path):
    examples = snippets("CONTRIBUTING.md", "mlir") + snippets("commands.md", "mlir")
    for number, example in enumerate(examples):
        (tmp_path / f"example{number}.mlir").write_text(example)
    for name in ("lit.cfg.py", "fork_server.py"):
        shutil.copy(ROOT / "test" / name, tmp_path)
    lit = Path(sys.executable).with_name("lit")
    done = subprocess.run([lit, "-v", "-j1", tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert done.stdout.count("PASS:") == len(examples) > 0
