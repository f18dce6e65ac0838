"""Maps execution providers to acl's targets."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..devices import gpu_targets, opens
from .errors import lacking
from .options import require_known

CPU = "CPUExecutionProvider"
_OWN = {"OpenCLExecutionProvider": "cl", "OpenGLESExecutionProvider": "gles"}
_ANY_GPU = tuple(f"{name}ExecutionProvider" for name in ("CUDA", "Tensorrt", "ROCM", "MIGraphX", "Dml", "WebGpu"))
_HARMLESS_OPTIONS = frozenset(
    """
    arena_extend_strategy use_arena gpu_mem_limit cudnn_conv_algo_search cudnn_conv_use_max_workspace
    cudnn_conv1d_pad_to_nc1d do_copy_in_default_stream enable_cuda_graph prefer_nhwc use_tf32 tunable_op_enable
    tunable_op_tuning_enable trt_fp16_enable trt_max_workspace_size trt_engine_cache_enable trt_engine_cache_path
    """.split()  # noqa: SIM905
)

Providers = Sequence[str | tuple[str, Mapping[str, Any]]] | None
ProviderOptions = Sequence[Mapping[str, Any]] | None


class Choice(NamedTuple):
    options: dict[str, dict[str, str]]  # of the providers in use, in their order
    targets: list[str]
    devices: dict[str, int]


def get_available_providers() -> list[str]:
    """A driver that runs on the CPU is not listed, since programs pass this list on. It serves when it is named."""
    return [*(name for name, target in _OWN.items() if target in gpu_targets()), CPU]


def get_all_providers() -> list[str]:
    return [*_OWN, *_ANY_GPU, CPU]


def get_device() -> str:
    return "GPU" if gpu_targets() else "CPU"


def choose(providers: Providers, provider_options: ProviderOptions) -> Choice:
    """As in ONNX Runtime, the CPU is always there, and a provider that is missing costs a warning."""
    choice, requested = Choice({}, [], {}), _requested(providers, provider_options)
    for name, options in (requested | {CPU: requested.get(CPU, {})}).items():
        device = int(options["device_id"]) if "device_id" in options else None
        if (target := _target_of(name, device)) is None:
            available = ", ".join(get_available_providers())
            warnings.warn(f"provider {name!r} is not available, and is passed over; acl has {available}", stacklevel=4)
            continue
        require_known(options, {*_HARMLESS_OPTIONS, "device_id"}, f"{name} option")
        if name in _OWN and device is not None:
            choice.devices[target] = device
        elif device:  # each driver numbers its devices in its own way
            raise lacking(f"the {name} option device_id={device}; name the device to one of {', '.join(_OWN)}")
        choice.options[name] = {key: str(value) for key, value in options.items()}
        if name in _ANY_GPU:
            choice.options[name].setdefault("device_id", "0")
        choice.targets.append(target)
    return choice


def _target_of(name: str, device: int | None) -> str | None:
    if name in _OWN:
        return _OWN[name] if opens(_OWN[name], device) else None
    if name in _ANY_GPU:
        return next(iter(gpu_targets()), None)
    return "cpu" if name == CPU else None


def _requested(providers: Providers, provider_options: ProviderOptions) -> dict[str, Mapping[str, Any]]:
    if isinstance(providers, str):
        raise ValueError(f"providers must be a list, such as [{providers!r}]")
    listed: list[Any] = list(providers or ())
    if provider_options:
        if len(provider_options) != len(listed):
            raise ValueError("providers and provider_options must have the same length")
        listed = list(zip(listed, provider_options))
    requested: dict[str, Mapping[str, Any]] = {}
    for entry in listed:
        match entry:
            case str(name):
                requested.setdefault(name, {})
            case (str(name), Mapping() as options):
                requested.setdefault(name, options)
            case _:
                raise ValueError(f"a provider is a name, or a name with a dict of options, not {entry!r}")
    return requested
