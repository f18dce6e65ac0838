"""`InferenceSession`."""

from __future__ import annotations

import copy
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .binding import IOBinding
from .descriptions import ModelMetadata, NodeArg, model_metadata
from .errors import lacking
from .options import RunOptions, SessionOptions, require_known
from .providers import ProviderOptions, Providers, choose
from .runner import Runner
from .values import OrtValue


class InferenceSession:
    """Its private attributes have the names of ONNX Runtime's, so that none clashes with a subclass's."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers = None,
        provider_options: ProviderOptions = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(path_or_bytes, str | bytes | os.PathLike):
            raise TypeError(f"a model is a path or bytes, not {type(path_or_bytes).__name__}")
        if not isinstance(sess_options, SessionOptions | None):
            kind = type(sess_options)
            raise TypeError(f"sess_options must be acl's SessionOptions, not {kind.__module__}.{kind.__name__}")
        require_known(kwargs, ("disabled_optimizers", "enable_fallback"), "InferenceSession argument")
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fsdecode(path_or_bytes)
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else b""
        self._sess_options = copy.deepcopy(sess_options) or SessionOptions()
        self._reset_session(providers, provider_options)

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Any]:
        """The named outputs, or all of them."""
        return self._sess.run(output_names, input_feed, run_options)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return list(map(OrtValue, self._sess.run(output_names, input_dict_ort_values, run_options)))

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread calls `callback(outputs, user_data, error)`. The error is "" unless the run failed."""
        feed = dict(input_feed)

        def work() -> None:
            try:
                outputs, message = self._sess.run(output_names, feed, run_options), ""
            except Exception as error:
                outputs, message = [], str(error)
            callback(outputs, user_data, message)

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        iobinding._run(self._sess, run_options)

    def get_inputs(self) -> list[NodeArg]:
        return list(self._sess.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._sess.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """There are none: every initializer is a constant."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        return model_metadata(self._sess.model.metadata)

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return list(self._sess.choice.options)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return copy.deepcopy(self._sess.choice.options)

    def set_providers(self, providers: Providers = None, provider_options: ProviderOptions = None) -> None:
        """Loads the model again."""
        self._reset_session(providers, provider_options)

    def disable_fallback(self) -> None:
        """A run that fails is never tried again on another provider, so this changes nothing."""

    def enable_fallback(self) -> None:
        """See `disable_fallback`."""

    def end_profiling(self) -> str:
        if self._sess_options.enable_profiling:
            raise lacking("the file of SessionOptions.enable_profiling; `acl profile` shows where the time goes")
        return ""

    def _reset_session(self, providers: Providers, provider_options: ProviderOptions) -> None:
        source = self._model_bytes if self._model_path is None else self._model_path
        self._sess = Runner(source, self._sess_options, choose(providers, provider_options))
