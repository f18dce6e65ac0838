"""The GPU benchmark's networks, and PyTorch with cuDNN at its best on them."""

from __future__ import annotations

import copy
import io
import itertools
import statistics
import time
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import timm
import torch
from torch.nn.utils.fusion import fuse_conv_bn_eval

from acl.core.types import Array


def network(name: str) -> torch.nn.Module:
    """A timm classifier with seeded weights, its batch norms fitted to noise and folded."""
    torch.manual_seed(0)
    model = timm.create_model(name)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
            # Small gains keep an untrained network from magnifying rounding errors.
            torch.nn.init.uniform_(layer.weight, 0.2, 0.5)
            torch.nn.init.uniform_(layer.bias, 0.0, 0.5)
    for label, parameter in model.named_parameters():
        if label.endswith("gamma"):  # a block's scale starts so small that no check would see the block
            torch.nn.init.uniform_(parameter, 0.1, 0.3)
        elif label.endswith("bias") and not parameter.any():
            torch.nn.init.uniform_(parameter, -0.05, 0.05)
    _fit_and_fold_batch_norms(model)
    return model.eval().requires_grad_(False)


def _fit_and_fold_batch_norms(model: torch.nn.Module) -> None:
    """timm's batch norms hold their activation, which takes their place."""
    names = {layer: name for name, layer in model.named_modules()}
    calls: list[tuple[torch.nn.Module, torch.Tensor, torch.Tensor]] = []
    hooks = [
        layer.register_forward_hook(lambda layer, inputs, output: calls.append((layer, inputs[0], output)))
        for layer in names
        if isinstance(layer, torch.nn.Conv2d | torch.nn.BatchNorm2d)
    ]
    with torch.no_grad():
        model.train()(torch.randn(4, 3, 224, 224))
    for hook in hooks:
        hook.remove()
    model.eval()
    for (convolution, _, result), (norm, source, _) in itertools.pairwise(calls):
        if isinstance(norm, torch.nn.BatchNorm2d) and source is result:
            model.set_submodule(names[convolution], fuse_conv_bn_eval(convolution, norm))
            model.set_submodule(names[norm], getattr(norm, "act", torch.nn.Identity()))


def to_onnx(model: torch.nn.Module) -> bytes:
    """With a free batch size."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        example = (torch.zeros(1, 3, 224, 224),)
        torch.onnx.export(
            model, example, file, input_names=["x"], output_names=["y"], dynamic_axes={"x": {0: "batch"}}, dynamo=False
        )
    return file.getvalue()


def other_arrays(x: Array) -> Iterator[Array]:
    """Copies of `x` in turn: more than acl-cl remembers, so that it locks none."""
    yield from itertools.cycle([x.copy() for _ in range(6)])


class Cudnn:
    """One CUDA graph, with cuDNN's algorithms chosen by trial and TF32 off."""

    def __init__(self, model: torch.nn.Module, x: Array, precision: str, memory_format: torch.memory_format) -> None:
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
        dtype = torch.float16 if precision == "f16" else torch.float32
        self._model = copy.deepcopy(model).to("cuda", dtype, memory_format=memory_format)
        self._x, self._others = torch.from_numpy(x), other_arrays(x)
        self._input = self._x.to("cuda", dtype, memory_format=memory_format)
        self._uploaded = self._x.cuda()
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(3):
                self._model(self._input)
        torch.cuda.synchronize()
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):
            self._output = self._model(self._input)

    @classmethod
    def fastest(cls, model: torch.nn.Module, x: Array, precision: str) -> Cudnn:
        """In whichever of NCHW and NHWC is faster."""
        engines = [cls(model, x, precision, layout) for layout in (torch.contiguous_format, torch.channels_last)]
        return min(engines, key=lambda engine: median_seconds(engine.on_card))

    def on_card(self) -> None:
        self._graph.replay()
        torch.cuda.synchronize()

    def from_host(self) -> Array:
        return self._from(self._x)

    def from_others(self) -> Array:
        return self._from(torch.from_numpy(next(self._others)))

    def _from(self, x: torch.Tensor) -> Array:
        self._input.copy_(self._uploaded.copy_(x))
        self._graph.replay()
        return np.asarray(self._output.cpu())


def median_seconds(call: Callable[[], object], repeats: int = 20) -> float:
    call()
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)
