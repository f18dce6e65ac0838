"""Time seven transformers beside ONNX Runtime and OpenVINO, in F32, each at one shape.

python -m benchmarks.cpu.transformers --quick --transformers minilm 'vit*' --threads 1
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from . import feeds
from .comparison import add_comparison_options, conclude
from .engines import Feed
from .jobs import prepared_path, require_prepared, worst_difference
from .output import matching, new_document, new_parser, stderr
from .repeated_calls import QUICK_HELP, Case, compare_all

READERS = ["acl", "onnxruntime", "openvino"]
TOLERANCE = 2e-4
FEEDS: dict[str, Callable[[Path], Feed]] = {
    "minilm": lambda _: feeds.sentence(128, np.random.default_rng(0)),
    "vit_tiny": feeds.saved_feed,
    "swin_tiny": feeds.saved_feed,
    "whisper_tiny_encoder": feeds.saved_feed,
    "mobilevit_xs": feeds.saved_feed,
    "detr_r50": feeds.saved_feed,
    "distilgpt2_step": feeds.saved_feed,
}


def case_of(name: str) -> Case:
    path = prepared_path(name)
    return Case(
        name, lambda _: str(path), lambda: FEEDS[name](path), READERS, "onnxruntime", worst_difference, TOLERANCE
    )


def main(arguments: list[str] | None = None) -> int:
    parser = new_parser(__doc__)
    parser.add_argument("--transformers", nargs="+", default=["*"], metavar="PATTERN")
    add_comparison_options(parser, quick=QUICK_HELP)
    options = parser.parse_args(arguments)
    names = matching(options.transformers, list(FEEDS), "transformer", parser)
    require_prepared(names, parser)
    if set(options.engines).isdisjoint(READERS):
        stderr.print(f"The transformers are left out, since they run only on {', '.join(READERS)}.")
        return 0
    return conclude(new_document(compare_all(list(map(case_of, names)), options)), options.json)


if __name__ == "__main__":
    sys.exit(main())
