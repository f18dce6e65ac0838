"""Time seven transformers beside ONNX Runtime and OpenVINO, in F32, each at one shape.

python -m benchmarks.cpu.transformers --quick --transformers minilm 'vit*' --threads 1
"""

import sys

import numpy as np

from . import feeds
from .prepared import Feeds, compare_family

FEEDS: Feeds = {
    "minilm": lambda _: feeds.sentence(128, np.random.default_rng(0)),
    "vit_tiny": feeds.saved_feed,
    "swin_tiny": feeds.saved_feed,
    "whisper_tiny_encoder": feeds.saved_feed,
    "mobilevit_xs": feeds.saved_feed,
    "detr_r50": feeds.saved_feed,
    "distilgpt2_step": feeds.saved_feed,
}


def main(arguments: list[str] | None = None) -> int:
    return compare_family(__doc__, "transformers", FEEDS, arguments)


if __name__ == "__main__":
    sys.exit(main())
