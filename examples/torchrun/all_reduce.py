"""A kernel of your own across processes, with one GPU or one emulated device each:

torchrun --standalone --local-addr 127.0.0.1 --nproc-per-node 4 examples/torchrun/all_reduce.py
"""

import os
from pathlib import Path

import torch
import torch.distributed as dist

import flyc

N = 5000
TILE = 1024


def main() -> None:
    dist.init_process_group("gloo")
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))

    layout = flyc.ArenaLayout()
    layout.add("inbox", (2, dist.get_world_size(), N), torch.float32)
    layout.add("flags", (-(-N // TILE), dist.get_world_size()), torch.int32)
    arena = flyc.Arena.join(layout)

    all_reduce = flyc.load(Path(__file__).with_suffix(".cpp"))
    offsets = layout.offset("inbox"), layout.offset("flags")
    torch.manual_seed(arena.rank)
    for call in (1, 2, 3):
        x = torch.randn(N)
        on_device = arena.device.upload(x)
        result = all_reduce(on_device, arena.peers, arena.rank, call, *offsets)
        arena.synchronize()  # raises flyc.Error if another rank has died
        dist.all_reduce(x)
        torch.testing.assert_close(torch.from_numpy(result.download()), x)

    print(f"rank {arena.rank} of {arena.ranks}: the sums match torch.distributed's\n", end="")
    dist.barrier()  # No rank lets go of its arena while another's kernels may use it.
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
