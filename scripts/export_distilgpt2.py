"""Export one decoding step of distilgpt2 to ONNX: one token, and a cache of free length."""

from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

REPOSITORY = "distilbert/distilgpt2"
PROMPT = "The harbour was quiet that morning, and the ferry left ten minutes late because of the fog. " * 2
CACHED_TOKENS = 32


def keys_and_values(cache: DynamicCache) -> list[torch.Tensor]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


class Step(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.decoder = AutoModelForCausalLM.from_pretrained(REPOSITORY)

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        token, mask, position, *past = inputs
        cache = DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        result = self.decoder(token, attention_mask=mask, position_ids=position, past_key_values=cache, use_cache=True)
        return result.logits, *keys_and_values(result.past_key_values)


@torch.no_grad()
def export(model_path: Path, feed_path: Path) -> None:
    """Also saves the inputs of the first step, which hold the prompt's cache."""
    step = Step().eval()
    tokens = AutoTokenizer.from_pretrained(REPOSITORY)(PROMPT, return_tensors="pt").input_ids[:, : CACHED_TOKENS + 1]
    cache = keys_and_values(step.decoder(tokens[:, :-1], use_cache=True).past_key_values)
    past = {f"past.{index // 2}.{('key', 'value')[index % 2]}": x.contiguous() for index, x in enumerate(cache)}
    feed = {
        "input_ids": tokens[:, -1:].clone(),
        "attention_mask": torch.ones_like(tokens),
        "position_ids": torch.tensor([[CACHED_TOKENS]]),
        **past,
    }
    np.savez(feed_path, **{name: tensor.numpy() for name, tensor in feed.items()})
    free = torch.export.Dim.DYNAMIC
    torch.onnx.export(
        step,
        tuple(feed.values()),
        model_path,
        input_names=list(feed),
        output_names=["logits", *(name.replace("past", "present") for name in past)],
        dynamic_shapes=(({}, {1: free}, {}, *({2: free} for _ in past)),),
        external_data=False,
        verbose=False,
    )
