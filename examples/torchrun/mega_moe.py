"""MegaMoE across processes, with one GPU or one emulated device each:

torchrun --standalone --local-addr 127.0.0.1 --nproc-per-node 4 examples/torchrun/mega_moe.py

FLYC_EMULATE=gfx1250 emulates that target and not gfx950. `--die RANK` kills a rank between two
calls, to show how the others end.
"""

import argparse
import os
import signal
import sys

import torch
import torch.distributed as dist

import flyc

HIDDEN, WIDTH, EXPERTS_PER_RANK, TOPK, MAX_TOKENS = 256, 256, 2, 2, 32
# Activations are rounded to FP8 before each product, and the reference's are not.
TOLERANCE = 0.1


def random_experts(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The same on every rank, with values that MXFP4 holds exactly."""
    generator = torch.Generator().manual_seed(0)

    def matrices(rows: int, columns: int) -> torch.Tensor:
        values = torch.randn(count, rows, columns, generator=generator) / columns**0.5
        return flyc.host.dequantize(*flyc.host.quantize_mx(values, "f4e2m1"), dtype="f4e2m1")

    return matrices(2 * WIDTH, HIDDEN), matrices(HIDDEN, WIDTH)


def reference(
    x: torch.Tensor, ids: torch.Tensor, weights: torch.Tensor, w1: torch.Tensor, w2: torch.Tensor
) -> torch.Tensor:
    gate, up = torch.einsum("tsnh,th->tsn", w1[ids], x.float()).chunk(2, -1)
    return torch.einsum("tshi,tsi,ts->th", w2[ids], torch.nn.functional.silu(gate) * up, weights)


def say(text: str) -> None:
    print(f"rank {dist.get_rank()}: {text}\n", end="", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--die", type=int, metavar="RANK")
    dying = parser.parse_args().die

    dist.init_process_group("gloo")
    rank, experts = dist.get_rank(), EXPERTS_PER_RANK * dist.get_world_size()
    on_gpu = torch.cuda.is_available() and not os.environ.get("FLYC_EMULATE")
    if on_gpu:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    place = "cuda" if on_gpu else "cpu"

    small_grid = {} if on_gpu else {"compute_units": 8}
    layer = flyc.MegaMoe.join(
        H=HIDDEN, I=WIDTH, E=experts, topk=TOPK, max_tokens=MAX_TOKENS, **small_grid
    )
    w1, w2 = random_experts(experts)
    own = layer.prepare_weights(*(w[list(layer.experts)].to(place) for w in (w1, w2)))

    torch.manual_seed(1 + rank)
    for call in range(2):
        if call == 1 and rank == dying:
            os.kill(os.getpid(), signal.SIGKILL)
        # The ranks have different numbers of tokens, and one has none.
        tokens = 0 if rank == call else MAX_TOKENS - rank
        x = torch.randn(tokens, HIDDEN).bfloat16()
        weights, ids = torch.randn(tokens, experts).softmax(-1).topk(TOPK)
        try:
            out = layer(x.to(place), ids.int().to(place), weights.to(place), *own)
            layer.arena.synchronize()
        except flyc.Error as error:
            say(f"call {call} failed: {error}")
            sys.exit(1)

        expected = reference(x, ids, weights, w1, w2)
        errors = (out.float().cpu() - expected).norm(dim=1) / expected.norm(dim=1)
        if not (errors < TOLERANCE).all():
            sys.exit(f"rank {rank}: call {call} is wrong: the tokens' errors are {errors}")
        say(f"call {call}: {tokens} tokens match PyTorch")

    dist.barrier()  # No rank lets go of its arena while another's kernels may use it.
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
