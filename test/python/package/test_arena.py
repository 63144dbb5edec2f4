"""Arenas from Python, and stopping an emulation with Ctrl-C."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch

import flyc

pytestmark = pytest.mark.usefixtures("emulator")


def exchange_layout():
    return flyc.ArenaLayout().add("inboxes", (2, 8), np.int32).add("flags", (8,), torch.int32)


def create(ranks):
    devices = [flyc.Device.emulate("gfx950", rank) for rank in range(ranks)]
    return flyc.Arena.create(exchange_layout(), devices, cached=True)


def assert_exchange(exchange, arenas):
    outputs = [exchange(arena.peers, arena.rank, 1) for arena in arenas]
    for arena, out in zip(arenas, outputs, strict=True):
        arena.synchronize()
        np.testing.assert_array_equal(out.download(), 1000 + np.arange(len(arenas)))


def test_a_layout_takes_any_name_of_a_type():
    layout = exchange_layout().add("far", (3, 64), "f4e2m1", offset=1024)
    assert layout.names == ["inboxes", "flags", "far"]
    assert [layout.offset(name) for name in layout.names] == [0, 256, 1024]
    assert layout.bytes == 1024 + 96
    with pytest.raises(flyc.Error, match="overlaps 'flags'"):
        layout.add("late", (1,), "i32", offset=272)


def test_ranks_of_one_process_exchange(load):
    arenas = create(3)
    assert_exchange(load("exchange"), arenas)
    np.testing.assert_array_equal(arenas[2].region("flags").download(), [1, 1, 1, 0, 0, 0, 0, 0])
    assert repr(arenas[2]) == "<flyc.Arena of 288 bytes: rank 2 of 3>"


def test_foreign_memory_is_adopted_by_its_addresses(load):
    owners = create(2)
    bases = [owners[0].address(rank, "inboxes") for rank in range(2)]
    arenas = [flyc.Arena.adopt(each.layout, bases, each.rank, each.device) for each in owners]
    assert_exchange(load("exchange"), arenas)


def test_a_missing_rank_is_an_error(load):
    arena = create(2)[0]
    out = load("exchange")(arena.peers, 0, 1)
    with pytest.raises(flyc.Error, match=r"\[deadlock\]"):
        arena.synchronize()
    del out


def test_joining_takes_any_all_gather():
    def join(all_gather):
        return flyc.Arena.join_with(
            exchange_layout(), all_gather, 0, 1, flyc.Device.emulate("gfx950")
        )

    def broken(mine):
        raise ConnectionError("no peer")

    with pytest.raises(ConnectionError, match="no peer"):
        join(broken)
    with pytest.raises(TypeError, match="one bytes object for each rank"):
        join(lambda mine: [mine.hex()])
    with pytest.raises(flyc.Error, match="init_process_group before joining"):
        flyc.Arena.join(exchange_layout())


INTERRUPTED = """
import sys
import numpy as np
import flyc

sums = flyc.load(sys.argv[1])
rows = np.ones((1, 64), np.int32)
device = flyc.Device.emulate("gfx950")
device.set_emulator_option("sanitize", 0)
many = np.zeros((1 << 22, 64), np.int32)  # Pages that are only read take no memory.
sums(rows)
try:
    print("started", flush=True)
    sums(many)
except KeyboardInterrupt as interrupt:
    print("stopped", interrupt.__context__, device.counters()["waves"] < len(many), sums(rows))
"""


def test_ctrl_c_stops_an_emulation_and_the_device_goes_on(artifacts):
    command = [sys.executable, "-c", INTERRUPTED, artifacts / "negated_sums.hsaco"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"FLYC_EMULATE_THREADS": "2"},
        # A shell makes its background jobs ignore the signal.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        try:
            assert child.stdout.readline() == "started\n"
            time.sleep(0.5)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=20)[0] == "stopped None True [-64]\n"
        finally:
            child.kill()
