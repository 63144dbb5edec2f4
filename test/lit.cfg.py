"""Configures lit for Dialect/, Conversion/ and CodeGen/. To run one test by hand:

lit -v -Dbuild=build test/CodeGen/scaled-mfma.mlir
"""

import os
import shlex
import shutil
import sys
from pathlib import Path

import lit.formats

config, lit_config = globals()["config"], globals()["lit_config"]
here = Path(__file__).resolve().parent
build = Path(lit_config.params.get("build", here.parent / "build")).resolve()
llvm_tools = lit_config.params.get("llvm_tools") or Path(shutil.which(sys.argv[0]) or ".").parent

config.name = "flyc"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.test_source_root = str(here)
config.test_exec_root = str(build / "test" / "lit")
config.environment["PATH"] = os.pathsep.join(
    [str(build / "bin"), str(llvm_tools), os.environ["PATH"]]
)
config.environment["FLYC_CACHE"] = "off"

# --strict, so that each of these tests also has the checker's word on its waits and hazards.
config.substitutions.append(("%isa", "flyc compile --strict --emit isa"))
# The listing quotes its source in comments, which must never satisfy a check.
config.substitutions.append(("%check_isa", "grep -v '^;' | FileCheck %s"))
# NVIDIA's assembler, where the toolkit is installed.
if ptxas := shutil.which("ptxas"):
    config.available_features.add("ptxas")
    command = shlex.join([ptxas, "-arch=sm_90", "--warn-on-spills", "-Werror", "-o", os.devnull])
    config.substitutions.append(("%ptxas", command))
config.substitutions.append(("%{python}", shlex.quote(sys.executable)))
for helper in ("cases", "hot_loop"):
    command = shlex.join([sys.executable, str(here / "lit" / f"{helper}.py")])
    config.substitutions.append((f"%{helper}", command))
