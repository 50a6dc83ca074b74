import os
import runpy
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

folders = [os.path.dirname(sys.executable), os.environ["PATH"]]
if coverage := {k: v for k, v in os.environ.items() if k.startswith("COVERAGE_")}:
    config.environment.update(coverage)
else:
    start = runpy.run_path(os.path.join(config.test_source_root, "fork_server.py"))["start"]
    folders.insert(0, start(config.environment))
path = os.pathsep.join(folders)
config.environment["PATH"] = path
if shutil.which("llvm-mc-22", path=path):
    config.available_features.add("llvm")
