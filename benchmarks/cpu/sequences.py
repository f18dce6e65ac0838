"""Time recurrent, speech and video models beside ONNX Runtime and OpenVINO, in F32, each at one shape.

python -m benchmarks.cpu.sequences --quick --sequences piper --threads 1
"""

import sys

from . import feeds
from .prepared import Feeds, compare_family

FEEDS: Feeds = {
    "crnn_bilstm": feeds.saved_feed,
    "silero_vad": lambda _: feeds.sound_chunk(),
    "piper": lambda path: next(feeds.utterances(path)),
    "r3d_18": feeds.saved_feed,
}


def main(arguments: list[str] | None = None) -> int:
    return compare_family(__doc__, "sequences", FEEDS, arguments)


if __name__ == "__main__":
    sys.exit(main())
