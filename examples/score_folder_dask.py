"""Classify every photo in a folder on a Dask cluster, and print a line of CSV for each.

    pip install "dask[distributed]"
    python examples/score_folder_dask.py mobilenet_v2.tflite photos/ > scores.csv

The model is pickled once for each worker, which compiles it for its own processor. With --scheduler, the workers need
acl and Pillow, and must see the folder under the same path.
"""

import argparse
import csv
import sys
from pathlib import Path

from dask.distributed import Client
from PIL import Image

import acl.graph
from acl.core import AclError
from acl.graph.photos import Preprocessing, read_photo


def score(path: Path, model: acl.graph.Model, preprocessing: Preprocessing) -> tuple[int | None, float | None, str]:
    """The best class and its score, or why there is none: one bad photo does not lose the others."""
    try:
        scores = model.run(preprocessing.apply(read_photo(path), model.inputs[0]))[0][0].ravel()
    except AclError as error:
        return None, None, str(error)
    quantization = model.outputs[0].quantization
    scores = quantization.dequantize(scores) if quantization else scores
    return int(scores.argmax()), round(float(scores.max()), 4), ""


def main(arguments: argparse.Namespace) -> int:
    extensions = Image.registered_extensions()
    paths = sorted(path for path in arguments.folder.resolve().iterdir() if path.suffix.lower() in extensions)
    preprocessing = Preprocessing(mean=arguments.mean, std=arguments.std)
    model = acl.graph.load(arguments.model, threads=1)  # the cores go to the workers, one each
    local = {"n_workers": arguments.workers, "threads_per_worker": 1, "dashboard_address": None}
    with model, Client(arguments.scheduler) if arguments.scheduler else Client(**local) as client:
        on_workers = client.scatter(model, broadcast=True, hash=False)
        results = client.gather(client.map(score, paths, model=on_workers, preprocessing=preprocessing, pure=False))
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["photo", "class", "score", "error"])
    table.writerows((path, *result) for path, result in zip(paths, results))
    return int(any(error for _, _, error in results))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="an ONNX or TFLite classifier")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scheduler", help="a running cluster's address; by default, a local cluster is started")
    parser.add_argument("--workers", type=int, help="of the local cluster; by default, one for each core")
    for name in ("mean", "std"):
        parser.add_argument(f"--{name}", type=float, nargs="+", help="the input is (pixel / 255 - mean) / std")
    try:
        sys.exit(main(parser.parse_args()))
    except (AclError, OSError) as error:
        sys.exit(f"error: {error}")
