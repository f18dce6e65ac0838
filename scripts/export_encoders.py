"""Export models for images, speech, text lines and video to ONNX, each with one real input.

Whisper and DETR carry trained weights; the others get seeded ones, which time the same. Both of PyTorch's exporters
are used, since users' files come from both.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import timm
import torch
from export_classifiers import photo, with_settled_statistics
from torchvision.models.video import r3d_18
from transformers import DetrForObjectDetection, WhisperFeatureExtractor, WhisperModel

SAMPLE_RATE = 16000


class Encoder(NamedTuple):
    module: torch.nn.Module
    feed: dict[str, torch.Tensor]
    outputs: list[str]


class FirstOutputs(torch.nn.Module):
    def __init__(self, module: torch.nn.Module, count: int) -> None:
        super().__init__()
        self.module, self.count = module, count

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return self.module(x)[: self.count]


class LineRecognizer(torch.nn.Module):
    """A CRNN: convolutions turn a grey line of 32 pixels into a sequence, which two bidirectional LSTMs read."""

    def __init__(self) -> None:
        super().__init__()
        nn, blocks = torch.nn, [(1, 64, 2), (64, 128, 2), (128, 256, (2, 1)), (256, 256, (4, 1))]
        self.body = nn.Sequential()
        for channels, filters, pool in blocks:
            convolution = nn.Conv2d(channels, filters, 3, padding=1)
            self.body.extend([convolution, nn.BatchNorm2d(filters), nn.ReLU(), nn.MaxPool2d(pool)])
        self.reader, self.letters = nn.LSTM(256, 256, 2, bidirectional=True), nn.Linear(512, 97)

    def forward(self, line: torch.Tensor) -> torch.Tensor:
        return self.letters(self.reader(self.body(line).squeeze(2).permute(2, 0, 1))[0]).log_softmax(2)


def crnn() -> Encoder:
    return Encoder(LineRecognizer(), {"line": photo("text.png", 32, 160)[None, :1]}, ["letters"])


def r3d() -> Encoder:
    frame = photo("chelsea.png", 112, 112)[None]
    return Encoder(r3d_18(), {"clip": torch.stack([frame.roll(3 * index, 3) for index in range(8)], 2)}, ["logits"])


def from_timm(name: str, size: int) -> Encoder:
    module = with_settled_statistics(timm.create_model(name))
    return Encoder(module, {"input": photo("chelsea.png", size, size)[None]}, ["logits"])


def whisper() -> Encoder:
    """Its input is ten seconds of a wavering tone in noise."""
    seconds = np.arange(10 * SAMPLE_RATE) / SAMPLE_RATE
    tone = np.sin(2 * np.pi * (140 + 60 * np.sin(5 * seconds)) * seconds)
    sound = 0.3 * tone + 0.02 * np.random.default_rng(0).standard_normal(seconds.size)
    features = WhisperFeatureExtractor()(sound, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features
    module = FirstOutputs(WhisperModel.from_pretrained("openai/whisper-tiny").encoder, 1)
    return Encoder(module, {"input_features": features.float()}, ["last_hidden_state"])


def detr() -> Encoder:
    module = FirstOutputs(DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50"), 2)
    return Encoder(module, {"pixel_values": 2 * photo("chelsea.png", 320, 480)[None]}, ["logits", "boxes"])


DYNAMO = {"dynamo": True, "external_data": False, "verbose": False}
TORCHSCRIPT = {"dynamo": False, "opset_version": 17}
ENCODERS: dict[str, tuple[Callable[[], Encoder], dict[str, Any]]] = {
    "vit_tiny": (partial(from_timm, "vit_tiny_patch16_224", 224), DYNAMO),
    "swin_tiny": (partial(from_timm, "swin_tiny_patch4_window7_224", 224), TORCHSCRIPT),
    "mobilevit_xs": (partial(from_timm, "mobilevit_xs", 256), DYNAMO),
    "whisper_tiny_encoder": (whisper, TORCHSCRIPT),
    "detr_r50": (detr, TORCHSCRIPT),
    "crnn_bilstm": (crnn, TORCHSCRIPT | {"dynamic_axes": {"line": {3: "width"}}}),
    "r3d_18": (r3d, TORCHSCRIPT),
}


@torch.no_grad()
def export(name: str, model_path: Path, feed_path: Path) -> None:
    torch.manual_seed(0)
    build, exporter = ENCODERS[name]
    module, feed, outputs = build()
    np.savez(feed_path, **{key: tensor.contiguous().numpy() for key, tensor in feed.items()})
    inputs = tuple(feed.values())
    torch.onnx.export(module.eval(), inputs, model_path, input_names=list(feed), output_names=outputs, **exporter)
