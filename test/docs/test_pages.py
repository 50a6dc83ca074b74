"""Each page's commands and Python run as they stand, in order, in a folder that holds `examples`.

- What says `--device cuda`, or imports torch or cupy, runs under the `gpu` marker.
- A command that ends in `# fails` must fail.
- A block that begins with a line such as `// small.mlir` is saved under that name.
- A block fenced as an `excerpt` quotes what the last commands printed or wrote. `...` skips text.
- Commands that install, test or measure are only checked to name things that exist.
- Only the README has `examples/matmul.mlir` at full size, which takes seconds to simulate.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from xdsl.xdsl_opt_main import xDSLOptMain

import lowtools.cli.opt
import lowtools.cli.run
from manual import FENCE, PAGES, ROOT, blocks, page, snippets

# Other tests run these pages' Python, and check more than that it runs.
PYTHON_RUNS_ELSEWHERE = {"embedding.md", "input.md", "fragment-builder.md"}
NEEDS_GPU = re.compile(r"--device[ =]cuda|import (torch|cupy)")
ONLY_NAMED = re.compile(r"\b(make|pip|git|cd|source|lit|pytest|venv)\s|benchmarks/|^low-fit$")
TOOLS = {
    "low-opt": lowtools.cli.opt.run,
    "low-run": lowtools.cli.run.run,
    "xdsl-opt": lambda arguments: xDSLOptMain(args=arguments).run() or 0,
}


def commands(text):
    lines = text.replace("\\\n", " ").splitlines()
    return [line.strip() for line in lines if shlex.split(line, comments=True)]


def status_of(command):
    """Our tools run in this process, which saves their start-up. The rest goes to a shell."""
    tool, *arguments = shlex.split(command, comments=True)
    if (run := TOOLS.get(Path(tool).name)) and not {"|", ">", "&&"} & {*arguments}:
        try:
            return run(arguments)
        except SystemExit as stop:
            return stop.code or 0
    return subprocess.run(["bash", "-o", "pipefail", "-c", command], check=False).returncode


def check_excerpt(excerpt, output):
    place = 0
    for piece in filter(None, map(str.strip, re.split(r"\.\.\.|\n", excerpt))):
        place = output.find(piece, place)
        assert place >= 0, f"the page shows `{piece}`, which is not next in:\n{output}"
        place += len(piece)


@pytest.fixture
def follow(tmp_path, monkeypatch, capfd):
    """Does what a page says: the parts that need a GPU, or the others."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "kernel.loom").write_text(snippets("low.md", "mlir")[0])  # "Your AMD kernel".
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOWDIALECT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

    def run(command):
        status, printed = status_of(command), "".join(capfd.readouterr())
        assert status == command.endswith("# fails"), f"{command}\n{printed}"
        written = re.findall(r" -o (\S+)", command)
        return printed + "".join(Path(name).read_text(errors="replace") for name in written)

    def follow(name, on_gpu):
        if name != "README.md":
            matmul = Path("examples/matmul.mlir")
            matmul.write_text(matmul.read_text().replace("256x256", "128x128"))
        names, output = {}, ""
        for number, (kind, text) in enumerate(blocks(name)):
            if saved := re.match(r"// (\w+\.\w+)\n", text):
                Path(saved[1]).write_text(text)
            elif kind == "sh":
                wanted = [c for c in commands(text) if bool(NEEDS_GPU.search(c)) == on_gpu]
                output = "".join(run(c) for c in wanted if not ONLY_NAMED.search(c))
            elif kind == "python" and name not in PYTHON_RUNS_ELSEWHERE:
                if on_gpu or not NEEDS_GPU.search(text):
                    script = Path(f"snippet{number}.py").resolve()  # Kernels are read from source.
                    script.write_text(text)
                    exec(compile(text, script, "exec"), names)
            elif kind.endswith(" excerpt") and not on_gpu:
                check_excerpt(text, output)

    return follow


@pytest.mark.parametrize("name", [name for name in PAGES if blocks(name)])
def test_a_page_runs(name, follow):
    if any("-t hsaco" in text for text in snippets(name, "sh")) and not shutil.which("ld.lld-22"):
        pytest.skip("needs LLVM 22")
    if any("import triton" in text for text in snippets(name, "python")):
        pytest.importorskip("triton")
    follow(name, on_gpu=False)


@pytest.mark.gpu
@pytest.mark.parametrize(
    "name", [name for name in PAGES if any(NEEDS_GPU.search(text) for _, text in blocks(name))]
)
def test_a_page_runs_on_a_gpu(name, follow):
    if not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs a GPU")
    follow(name, on_gpu=True)


def test_the_other_commands_name_things_that_exist():
    goals = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    everything = [c for name in PAGES for text in snippets(name, "sh") for c in commands(text)]
    for command in filter(ONLY_NAMED.search, everything):
        words = shlex.split(command, comments=True)
        paths = [ROOT / word for word in words if re.match("(benchmarks|examples|test)/", word)]
        assert all(path.exists() for path in paths), command
        if words[0] == "make":
            assert {word for word in words[1:] if "=" not in word} <= {*goals}, command
        for extras in re.findall(r"pip install .*\[(.*?)\]", command):
            assert {*extras.split(",")} <= {*project["optional-dependencies"]}, command
        for script in (path for path in paths if path.suffix == ".py"):
            flags = [word.partition("=")[0] for word in words if word.startswith("--")]
            assert all(f'"{flag}"' in script.read_text() for flag in flags), command


def anchors(path):
    headings = re.findall("^#+ (.*)", FENCE.sub("", path.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_relative_links_lead_somewhere():
    broken = []
    for name, path in PAGES.items():
        prose = re.sub("`[^`\n]*`", "", FENCE.sub("", page(name)))
        for file, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
            target = path.parent / file if file else path
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{name}: {file}#{anchor}")
    assert not broken, "\n".join(broken)
