"""The options of sessions and runs. Those that cannot change a result are kept and not read; others are refused."""

from __future__ import annotations

import enum
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn

from .errors import lacking

FAST_MATH_KEY = "mlas.enable_gemm_fastmath_arm64_bfloat16"

# These tune ONNX Runtime's threads, memory and rewrites, or allow it a shortcut that acl is free not to take.
_HARMLESS_SESSION_KEYS = frozenset(
    """
    session.intra_op.allow_spinning session.inter_op.allow_spinning session.force_spinning_stop
    session.intra_op_thread_affinities session.dynamic_block_base session.disable_prepacking session.use_env_allocators
    session.use_device_allocator_for_initializers session.use_ort_model_bytes_directly
    session.use_ort_model_bytes_for_initializers session.set_denormal_as_zero session.disable_quant_qdq
    session.disable_double_qdq_remover session.enable_quant_qdq_cleanup session.qdqisint8allowed
    session.x64quantprecision session.qdq_matmulnbits_accuracy_level session.disable_aot_function_inlining
    session.strict_shape_type_inference session.allow_released_opsets_only optimization.enable_gelu_approximation
    optimization.disable_specified_optimizers mlas.disable_kleidiai
    """.split()  # noqa: SIM905
)
_DEFAULT_SESSION_ENTRIES = {"session.load_model_format": "ONNX", "session.disable_cpu_ep_fallback": "0"}
_HARMLESS_RUN_KEYS = "memory.enable_memory_arena_shrinkage", "disable_synchronize_execution_providers", "gpu_graph_id"


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def _refusal(method: str) -> Callable[..., NoReturn]:
    def refuse(self: object, *arguments: Any, **keywords: Any) -> NoReturn:
        raise lacking(f"{type(self).__name__}.{method}")

    return refuse


@dataclass(slots=True, kw_only=True, eq=False)
class SessionOptions:
    intra_op_num_threads: int = 0  # 0 for all cores
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""  # a session refuses any other
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _sizes: dict[str, int] = field(default_factory=dict, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        if _DEFAULT_SESSION_ENTRIES.get(key) != value:
            require_known({key: value}, {*_HARMLESS_SESSION_KEYS, FAST_MATH_KEY}, "session config entry")
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self, key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._sizes[name] = size

    add_external_initializers = _refusal("add_external_initializers")
    add_free_dimension_override_by_denotation = _refusal("add_free_dimension_override_by_denotation")
    add_initializer = _refusal("add_initializer")
    register_custom_ops_library = _refusal("register_custom_ops_library")


@dataclass(slots=True, kw_only=True, eq=False)
class RunOptions:
    terminate: bool = False  # read when a run starts
    only_execute_path_to_fetches: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_run_config_entry(self, key: str, value: str) -> None:
        require_known({key: value}, _HARMLESS_RUN_KEYS, "run config entry")
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self, key)

    add_active_adapter = _refusal("add_active_adapter")


def require_known(options: Mapping[str, Any], known: Collection[str], kind: str) -> None:
    for key, value in options.items():
        if key not in known:
            raise lacking(f"the {kind} {key}={value!r}")


def _entry(options: SessionOptions | RunOptions, key: str) -> str:
    if key not in options._entries:
        raise RuntimeError(f"these {type(options).__name__} have no config entry {key!r}")
    return options._entries[key]
