"""The gate on the library. After an intended change: flyc gate kernels/goldens --update"""

from conftest import ROOT


def test_every_kernel_keeps_to_its_goldens(flyc):
    assert "PASS: all" in flyc("gate", ROOT / "kernels/goldens").stdout
