import os
import shutil
import sys
import tempfile

import lit.formats

config = globals()["config"]
config.name = "lowdialect"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".loom"]
config.excludes = ["Inputs"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = tempfile.mkdtemp(prefix="lowdialect-lit-")
config.substitutions.append(("%examples", os.path.join(config.test_source_root, "..", "examples")))

path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
config.environment["PATH"] = path
config.environment.update({k: v for k, v in os.environ.items() if k.startswith("COVERAGE_")})
if shutil.which("llvm-mc-22", path=path):
    config.available_features.add("llvm")
