"""The examples with a process for each rank. They meet on the loopback interface."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[3] / "examples/torchrun"

pytestmark = pytest.mark.usefixtures("compiler")

# Unlike torchrun, it imports PyTorch once, and leaves the other ranks alone when one dies.
FORKING_LAUNCHER = """
import multiprocessing, os, runpy, socket, sys
import torch

def run(rank):
    os.environ["RANK"] = str(rank)
    runpy.run_path(sys.argv[0], run_name="__main__")

_, count, *sys.argv = sys.argv
with socket.create_server(("127.0.0.1", 0)) as probe:
    port = str(probe.getsockname()[1])
os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=port, WORLD_SIZE=count, OMP_NUM_THREADS="1")
Process = multiprocessing.get_context("fork").Process
ranks = [Process(target=run, args=[rank], daemon=True) for rank in range(int(count))]
for process in ranks:
    process.start()
for process in ranks:
    process.join(120)
print(*(process.exitcode for process in ranks))
"""


def output_of(*arguments):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "FLYC_EMULATE": "gfx950"}
    command = [sys.executable, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as launcher:
        try:
            output = launcher.communicate(timeout=600)[0]
        finally:
            launcher.terminate()
    assert launcher.returncode == 0, output
    return output


def test_four_ranks_run_mega_moe_under_torchrun():
    torchrun = ["-m", "torch.distributed.run", "--nnodes=1", "--nproc-per-node=4"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    assert sorted(output_of(*torchrun, EXAMPLES / "mega_moe.py").splitlines()) == [
        f"rank {rank}: call {call}: {0 if rank == call else 32 - rank} tokens match PyTorch"
        for rank in range(4)
        for call in range(2)
    ]


def test_the_others_end_with_an_error_when_a_rank_dies():
    output = output_of("-c", FORKING_LAUNCHER, "4", EXAMPLES / "mega_moe.py", "--die=2")
    for rank in 0, 1, 3:
        assert f"rank {rank} of 4 gave up waiting: rank 2 (process" in output
    assert output.endswith("\n1 1 -9 1\n")


def test_a_kernel_of_ones_own_spans_processes():
    output = output_of("-c", FORKING_LAUNCHER, "2", EXAMPLES / "all_reduce.py")
    assert output.count("the sums match") == 2
    assert output.endswith("\n0 0\n")
