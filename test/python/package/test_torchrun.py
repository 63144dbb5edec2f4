"""The examples with a process for each rank. They meet on the loopback interface."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[3] / "examples/torchrun"

pytestmark = pytest.mark.usefixtures("compiler")


def start(arguments, **variables):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "FLYC_EMULATE": "gfx950"} | variables
    command = [sys.executable, *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)


def torchrun(example, ranks):
    """Gives the exit status and the output."""
    command = ["-m", "torch.distributed.run", "--nnodes=1", f"--nproc-per-node={ranks}"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    with start([*command, EXAMPLES / example]) as launcher:
        try:
            output = launcher.communicate(timeout=600)[0]
        finally:
            launcher.terminate()  # It then ends its ranks.
    return launcher.returncode, output


def test_four_ranks_run_mega_moe():
    status, output = torchrun("mega_moe.py", 4)
    assert status == 0
    assert sorted(output.splitlines()) == [
        f"rank {rank}: call {call}: {0 if rank == call else 32 - rank} tokens match PyTorch"
        for rank in range(4)
        for call in range(2)
    ]


def test_the_others_end_with_an_error_when_a_rank_dies():
    # With no torchrun, which would end the others before they had noticed.
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": "4"}
    ranks = [
        start([EXAMPLES / "mega_moe.py", "--die=2"], RANK=str(rank), **group) for rank in range(4)
    ]
    try:
        assert ranks[2].wait(timeout=600) == -signal.SIGKILL
        for rank in 0, 1, 3:
            output = ranks[rank].communicate(timeout=60)[0]
            assert f"rank {rank} of 4 gave up waiting: rank 2 (process {ranks[2].pid})" in output
            assert ranks[rank].returncode == 1
    finally:
        for process in ranks:
            with process:
                process.kill()


def test_a_kernel_of_ones_own_spans_processes():
    status, output = torchrun("all_reduce.py", 2)
    assert status == 0
    assert output.count("the sums match") == 2
