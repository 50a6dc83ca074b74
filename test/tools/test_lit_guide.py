import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_examples_in_the_guide_pass(tmp_path):
    guide = (ROOT / "docs" / "lit-tests.md").read_text()
    examples = re.findall(r"```mlir\n(.*?)```", guide, re.DOTALL)
    for number, example in enumerate(examples):
        (tmp_path / f"example{number}.mlir").write_text(example)
    shutil.copy(ROOT / "test" / "lit.cfg.py", tmp_path)
    lit = Path(sys.executable).with_name("lit")
    done = subprocess.run([lit, "-v", "-j1", tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert done.stdout.count("PASS:") == len(examples) > 0
