"""Times models that `make stream-models` prepares beside ONNX Runtime and OpenVINO, in F32, each at one shape."""

from collections.abc import Callable
from pathlib import Path

from .comparison import add_comparison_options, conclude
from .engines import Feed
from .jobs import prepared_path, require_prepared, worst_difference
from .output import matching, new_document, new_parser, stderr
from .repeated_calls import QUICK_HELP, Case, compare_all

Feeds = dict[str, Callable[[Path], Feed]]  # by the model's name

READERS = ["acl", "onnxruntime", "openvino"]
TOLERANCE = 2e-4


def case_of(name: str, feeds: Feeds) -> Case:
    path = prepared_path(name)
    return Case(
        name, lambda _: str(path), lambda: feeds[name](path), READERS, "onnxruntime", worst_difference, TOLERANCE
    )


def compare_family(description: str, family: str, feeds: Feeds, arguments: list[str] | None) -> int:
    """The option `--FAMILY` picks among the models."""
    parser = new_parser(description)
    parser.add_argument(f"--{family}", dest="patterns", nargs="+", default=["*"], metavar="PATTERN")
    add_comparison_options(parser, quick=QUICK_HELP)
    options = parser.parse_args(arguments)
    names = matching(options.patterns, list(feeds), "model", parser)
    require_prepared(names, parser)
    if set(options.engines).isdisjoint(READERS):
        stderr.print(f"The {family} are left out, since they run only on {', '.join(READERS)}.")
        return 0
    return conclude(new_document(compare_all([case_of(name, feeds) for name in names], options)), options.json)
