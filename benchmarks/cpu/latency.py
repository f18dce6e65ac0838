"""Time acl beside every peer that can read each model: batch 1, NumPy arrays in and out.

python -m benchmarks.cpu.latency --quick --models resnet18 'mobilenet*' --threads 1
"""

import argparse
import sys
from pathlib import Path

from . import report
from .comparison import add_comparison_options, conclude
from .engines import ENGINES
from .models import MODELS, Model, difference
from .output import matching, new_document, new_parser, stderr
from .repeated_calls import QUICK_HELP, Case, compare_all


def case_of(model: Model) -> Case:
    readers = [name for name, engine in ENGINES.items() if model.suffix in engine.suffixes]
    return Case(model.name, model.file_for, model.photo, readers, model.oracle, difference, model.tolerance)


def select_models(patterns: list[str], parser: argparse.ArgumentParser) -> list[Model]:
    chosen = [MODELS[name] for name in matching(patterns, list(MODELS), "model", parser)]
    for model in chosen:
        if model.path is None:
            stderr.print(f"{model.name}: left out, since ${model.folder_variable} does not hold {model.file}")
    return [model for model in chosen if model.path] or parser.error("none of the models was found")


def main(arguments: list[str] | None = None) -> int:
    parser = new_parser(__doc__)
    parser.add_argument("--models", nargs="+", default=["*"], metavar="PATTERN")
    add_comparison_options(parser, quick=QUICK_HELP)
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="also draw the ratios here")
    options = parser.parse_args(arguments)
    document = new_document(compare_all(list(map(case_of, select_models(options.models, parser))), options))
    status = conclude(document, options.json)
    if options.chart:
        report.draw_chart(document, options.chart)
    return status


if __name__ == "__main__":
    sys.exit(main())
