"""Finding and running LLVM's assembler and linker."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from lowdialect.errors import Error, suggest
from lowdialect.targets.amdgpu.chips import CHIPS

TRIPLE = "amdgcn-amd-amdhsa"

# 22 is the tested one, and 20 the first to know gfx950.
_VERSIONS = (22, 23, 24, 21, 20)
_FEATURE = re.compile(r"(sramecc|xnack)([+-])")
_WAVE64 = re.compile(r"^\s*\.amdhsa_wavefront_size32\s+0\b", re.MULTILINE)
_SHOWN_LINES = 12


def find_tool(name: str) -> str:
    """A versioned tool on the PATH, or else ROCm's, or else a plain one, which may be too old."""
    rocm = Path(os.environ.get("ROCM_PATH", "/opt/rocm"), "llvm", "bin", name)
    for candidate in (*(f"{name}-{version}" for version in _VERSIONS), str(rocm), name):
        if found := shutil.which(candidate):
            return found
    raise Error(
        f"a code object needs {name}, which is neither on the PATH nor in {rocm.parent}; install "
        "ROCm, or LLVM 20 or later (Debian: llvm-22 and lld-22), or use -t amdgpu-asm"
    )


def assemble(text: str, processor: str) -> bytes:
    """Assemble and link. `processor` may carry features, as in `gfx942:sramecc+:xnack-`."""
    flags = _assembler_flags(processor, wave64=bool(_WAVE64.search(text)))
    assembler = find_tool("llvm-mc")
    linker = find_tool("ld.lld")
    with TemporaryDirectory(prefix="lowdialect-") as folder:
        unlinked = Path(folder, "kernel.o")
        linked = Path(folder, "kernel.hsaco")
        _run([assembler, *flags, "-filetype=obj", "-o", str(unlinked)], text)
        _run([linker, "-shared", str(unlinked), "-o", str(linked)])
        return linked.read_bytes()


def _assembler_flags(processor: str, *, wave64: bool) -> list[str]:
    name, *asserted = processor.split(":")
    if name not in CHIPS:
        raise Error(f"lowdialect knows no AMD processor {name}{suggest(name, CHIPS)}")
    # We name the low half of an RDNA register by the whole register, not as `v0.l`.
    for_rdna = ["-real-true16", f"+wavefrontsize{64 if wave64 else 32}"]
    features = [] if CHIPS[name].cdna else for_rdna
    for feature in asserted:
        if not (match := _FEATURE.fullmatch(feature)):
            raise Error(f"{processor} has no feature {feature}; write sramecc or xnack, and + or -")
        features.append(match[2] + match[1])
    return [f"-triple={TRIPLE}", f"-mcpu={name}", *(f"-mattr={each}" for each in features)]


def _run(command: list[str], text: str = "") -> None:
    try:
        done = subprocess.run(command, input=text, capture_output=True, text=True, errors="replace")
    except OSError as cause:
        raise Error(f"{command[0]} does not start: {cause.strerror}; install it again") from cause
    # An old assembler only warns about a processor that it does not know.
    if done.returncode or "not a recognized processor" in done.stderr:
        said = "\n".join(done.stderr.splitlines()[:_SHOWN_LINES])
        raise Error(f"{command[0]} failed; LLVM 20 or later is needed, and it said:\n{said}")
