"""Export a Whisper of the Hugging Face Hub, or of a folder, to the ONNX files that transcribe.py runs.

pip install torch transformers onnxscript
python examples/export_whisper.py whisper-tiny-onnx --model openai/whisper-tiny
"""

import argparse
from pathlib import Path

import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor

KINDS = "key", "value"


def by_head(x: torch.Tensor, attention: torch.nn.Module) -> torch.Tensor:
    return x.unflatten(2, (attention.num_heads, -1)).transpose(1, 2)


def keys_and_values(x: torch.Tensor, attention: torch.nn.Module) -> list[torch.Tensor]:
    return [by_head(projection(x), attention) for projection in (attention.k_proj, attention.v_proj)]


def attend(x: torch.Tensor, attention: torch.nn.Module, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    heads = torch.nn.functional.scaled_dot_product_attention(by_head(attention.q_proj(x), attention), key, value)
    return attention.out_proj(heads.transpose(1, 2).flatten(2))


class Encoder(torch.nn.Module):
    """From mel features to the keys and values that each layer of the decoder attends to."""

    def __init__(self, whisper: WhisperForConditionalGeneration) -> None:
        super().__init__()
        self.encoder, self.layers = whisper.model.encoder, whisper.model.decoder.layers

    def forward(self, features: torch.Tensor) -> list[torch.Tensor]:
        sound = self.encoder(features).last_hidden_state
        return [tensor for layer in self.layers for tensor in keys_and_values(sound, layer.encoder_attn)]


class DecoderStep(torch.nn.Module):
    """From one token and the cache to the next token's logits and the longer cache."""

    def __init__(self, whisper: WhisperForConditionalGeneration) -> None:
        super().__init__()
        self.decoder, self.head = whisper.model.decoder, whisper.proj_out

    def forward(
        self, token: torch.Tensor, position: torch.Tensor, sound: list[torch.Tensor], past: list[torch.Tensor]
    ) -> list[torch.Tensor]:
        x = self.decoder.embed_tokens(token) + torch.embedding(self.decoder.embed_positions.weight, position)
        present = []
        for index, layer in enumerate(self.decoder.layers):
            own = slice(2 * index, 2 * index + 2)
            normed = layer.self_attn_layer_norm(x)
            present += [torch.cat(pair, 2) for pair in zip(past[own], keys_and_values(normed, layer.self_attn))]
            x = x + attend(normed, layer.self_attn, *present[own])
            x = x + attend(layer.encoder_attn_layer_norm(x), layer.encoder_attn, *sound[own])
            x = x + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(x))))
        return [self.head(self.decoder.layer_norm(x)), *present]


@torch.no_grad()
def export(name: str, folder: Path) -> None:
    whisper = WhisperForConditionalGeneration.from_pretrained(name, dtype=torch.float32)
    WhisperProcessor.from_pretrained(name).save_pretrained(folder)
    whisper.generation_config.save_pretrained(folder)
    config = whisper.config

    def names(prefix: str) -> list[str]:
        return [f"{prefix}.{layer}.{kind}" for layer in range(config.decoder_layers) for kind in KINDS]

    encoder, features = Encoder(whisper).eval(), torch.zeros(1, config.num_mel_bins, 2 * config.max_source_positions)
    torch.onnx.export(
        encoder,
        (features,),
        folder / "encoder.onnx",
        input_names=["features"],
        output_names=names("sound"),
        verbose=False,
    )
    sound = [tensor.contiguous() for tensor in encoder(features)]
    past, length = [tensor[:, :, :3].clone() for tensor in sound], torch.export.Dim("past")
    torch.onnx.export(
        DecoderStep(whisper).eval(),
        (torch.tensor([[0]]), torch.tensor([[3]]), sound, past),
        folder / "decoder.onnx",
        input_names=["token", "position", *names("sound"), *names("past")],
        output_names=["logits", *names("present")],
        dynamic_shapes=({}, {}, [{} for _ in sound], [{2: length} for _ in past]),
        verbose=False,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="for the exported files")
    parser.add_argument("--model", default="openai/whisper-tiny", help="a name on the Hub, or a folder")
    arguments = parser.parse_args()
    export(arguments.model, arguments.folder)
