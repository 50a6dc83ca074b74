"""The CPU time of a cold compile, and of a compile with a simulated run. Needs no GPU.

python benchmarks/compile_time.py
"""

import compileall
import resource
import statistics
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples" / "matmul.mlir"
RUNS = 7


def cpu_seconds(*command: object) -> float:
    """The median over fresh processes, start-up included."""

    def once() -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([sys.executable, "-m", *map(str, command)], check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return statistics.median(once() for _ in range(RUNS))


def main() -> None:
    for package in ("lowdialect", "passes", "tools"):
        compileall.compile_dir(ROOT / package, quiet=1)  # As an installation does.
    with TemporaryDirectory() as folder:
        large = Path(folder, "large.mlir")
        large.write_text(EXAMPLE.read_text().replace("256", "4096"))
        to_ptx = ("-p", "low-compile{target=sm_90a}", "-t", "ptx")
        cases = {
            "low-opt, reading and printing only": ("lowtools.opt", large),
            "low-opt, 4096^3 to PTX": ("lowtools.opt", large, *to_ptx),
            "low-run, 256^3 compiled, simulated and compared": ("lowtools.run", EXAMPLE),
        }
        for name, command in cases.items():
            print(f"{name:50} {cpu_seconds(*command):5.2f} s")


if __name__ == "__main__":
    main()
