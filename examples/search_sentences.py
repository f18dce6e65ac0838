"""Print the lines of a text file that are nearest in meaning to a query, with all-MiniLM-L6-v2.

    pip install huggingface_hub 'tokenizers>=1'
    python examples/search_sentences.py sentences.txt "when does the boat leave?"

The model is a download of 90 MB into huggingface_hub's cache. A folder in its place needs tokenizer.json and
onnx/model.onnx.
"""

import argparse
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import CompiledTokenizer, Padding, Tokenizer, Truncation

import acl.graph
from acl.core import AclError

MOST_TOKENS = 256  # of a line, as in sentence-transformers
BATCH = 16


def model_file(model: str, name: str) -> str:
    if not Path(model).is_dir():
        return hf_hub_download(model, name)
    if not Path(model, name).is_file():
        raise ValueError(f"the folder '{model}' holds no {name}")
    return str(Path(model, name))


def embed(sentences: list[str], tokenizer: CompiledTokenizer, model: acl.graph.Model) -> np.ndarray:
    """A unit vector for each: the mean over its tokens. Sentences of like length share a batch, to pad little."""
    order = np.argsort([len(sentence) for sentence in sentences])
    sums = []
    for start in range(0, len(order), BATCH):
        batch = tokenizer.encode_batch([sentences[index] for index in order[start : start + BATCH]])
        feed = {
            "input_ids": np.array([each.ids for each in batch]),
            "attention_mask": np.array([each.attention_mask for each in batch]),
            "token_type_ids": np.array([each.type_ids for each in batch]),
        }
        tokens = model.run({spec.name: feed[spec.name] for spec in model.inputs})[0]
        sums.append(tokens.sum(axis=1, where=feed["attention_mask"][..., None] == 1))
    vectors = np.concatenate(sums)[order.argsort()]
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def main(arguments: argparse.Namespace) -> None:
    text = arguments.file.read_text(encoding="utf-8-sig", errors="replace")
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if not lines:
        raise ValueError(f"'{arguments.file}' holds no text")
    tokenizer = Tokenizer.from_file(model_file(arguments.model, "tokenizer.json"))
    tokenizer.truncation, tokenizer.padding = Truncation(MOST_TOKENS), Padding()
    with acl.graph.load(model_file(arguments.model, "onnx/model.onnx"), arguments.target) as model:
        vectors = embed([arguments.query, *lines], tokenizer.compile(), model)
    similarities = vectors[1:] @ vectors[0]
    for index in np.argsort(-similarities)[: arguments.top]:
        print(f"{similarities[index]:.2f} {lines[index]}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path, help="with a sentence on each line")
    parser.add_argument("query")
    parser.add_argument("--top", default=5, type=int, help="how many lines to print")
    parser.add_argument("--model", default="Xenova/all-MiniLM-L6-v2", help="a name on the Hub, or a folder")
    parser.add_argument("--target", default="auto", help="auto, neon, cl or gles")
    try:
        main(parser.parse_args())
    except (AclError, OSError, ValueError) as error:
        parser.exit(1, f"error: {error}\n")
