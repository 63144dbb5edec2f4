"""Runs the MoE blocks of a Qwen model from Hugging Face transformers through flyc.

    python examples/qwen_moe.py [--arch gfx1201]

The model is small and randomly initialised, so nothing is downloaded. It has the architecture of
Qwen3.6-35B-A3B's blocks: routed experts, and one shared expert that PyTorch goes on computing. On a
machine with no GPU, the kernels run on the emulator.
"""

import argparse
import copy
import sys
from typing import Any

import torch
from transformers import Qwen3_5MoeForCausalLM, Qwen3_5MoeTextConfig

import flyc

# Both sides round to bf16 along the way, at different points.
TOLERANCE = 0.02


class FusedMoeBlock(torch.nn.Module):
    """Takes the place of a Qwen3_5MoeSparseMoeBlock, whose weights are already in flyc's order."""

    def __init__(self, block: Any, arch: str) -> None:
        super().__init__()
        self.block = block
        self.arch = arch

    def forward(self, hidden_states: torch.Tensor) -> torch.Tensor:
        router, experts = self.block.gate, self.block.experts
        x = hidden_states.flatten(0, 1)
        weights, ids = flyc.topk_gating(x @ router.weight.T, router.top_k, arch=self.arch)
        routed = flyc.fused_moe(
            x, experts.gate_up_proj, experts.down_proj, weights, ids, arch=self.arch
        )
        shared = self.block.shared_expert(x) * self.block.shared_expert_gate(x).sigmoid()
        return (routed + shared).view_as(hidden_states)


def small_model(device: str) -> Any:
    torch.manual_seed(0)
    config = Qwen3_5MoeTextConfig(
        vocab_size=128,
        hidden_size=256,
        num_hidden_layers=1,
        layer_types=["full_attention"],
        num_attention_heads=2,
        num_key_value_heads=1,
        moe_intermediate_size=128,
        shared_expert_intermediate_size=32,
        num_experts=16,
        num_experts_per_tok=4,
        initializer_range=0.1,
    )
    return Qwen3_5MoeForCausalLM(config).to(device, torch.bfloat16).eval()


def error(actual: torch.Tensor, expected: torch.Tensor) -> float:
    """The largest error of any element, as a share of the largest expected magnitude."""
    return float((actual.float() - expected.float()).abs().max() / expected.float().abs().max())


def compare(arch: str) -> dict[str, float]:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    theirs = small_model(device)
    ours = copy.deepcopy(theirs)
    for layer in ours.model.layers:
        layer.mlp = FusedMoeBlock(layer.mlp, arch)

    errors = {}
    # On gfx1201 the first takes the general path, and the second the direct one.
    for name, batch, length in (("prefill", 1, 24), ("decode", 2, 1)):
        states = torch.randn(batch, length, theirs.config.hidden_size).to(device, torch.bfloat16)
        tokens = torch.randint(theirs.config.vocab_size, (batch, length)).to(device)
        with torch.no_grad():
            blocks = [model.model.layers[0].mlp(states) for model in (ours, theirs)]
            logits = [model(tokens).logits for model in (ours, theirs)]
        errors[f"{name}, the MoE block"] = error(*blocks)
        errors[f"{name}, the model's logits"] = error(*logits)
    return errors


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--arch", default="gfx1201", help="the target to emulate, with no GPU")
    errors = compare(parser.parse_args().arch)
    for what, value in errors.items():
        print(f"{what}: within {value:.2%} of transformers")
    return 0 if all(value <= TOLERANCE for value in errors.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
