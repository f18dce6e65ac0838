"""Print what is said in a WAV, FLAC, Ogg or MP3 file, with Whisper. It needs no PyTorch.

    pip install soundfile soxr transformers
    python examples/transcribe.py whisper-tiny-onnx speech.wav

export_whisper.py makes the model's folder. A long file is cut into pieces of up to 30 seconds, at its quietest moments.
"""

import argparse
import json
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr

import acl.graph
from acl.core import AclError

os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")  # or it warns that PyTorch is absent
from transformers import WhisperProcessor

MOST_TOKENS = 224  # of a piece, as in Whisper's own decoder
SILENCE = 1e-4  # Whisper makes up words for a piece that is no louder


def read_sound(path: Path, rate: int) -> np.ndarray:
    with path.open("rb") as file:
        try:
            channels, own_rate = soundfile.read(file, dtype="float32", always_2d=True)
        except soundfile.LibsndfileError as error:
            raise ValueError(f"cannot read the sound in '{path}': {error.error_string}") from None
    return soxr.resample(channels.mean(axis=1), own_rate, rate)


def pieces(sound: np.ndarray, longest: int, rate: int) -> Iterator[np.ndarray]:
    """Each ends in the quietest fifth of a second of its last five seconds, so that no word is cut in two."""
    window, searched = rate // 5, 5 * rate
    while len(sound) > longest:
        loudness = sound[longest - searched : longest].reshape(-1, window).std(axis=1)
        end = longest - searched + int(loudness.argmin()) * window + window // 2
        yield sound[:end]
        sound = sound[end:]
    yield sound


class Whisper:
    def __init__(self, folder: Path, target: str) -> None:
        if not (folder / "decoder.onnx").is_file():
            raise ValueError(f"'{folder}' holds no decoder.onnx; export_whisper.py makes it")
        self.processor = WhisperProcessor.from_pretrained(folder)
        self.config = json.loads((folder / "generation_config.json").read_text())
        self.encoder = acl.graph.load(folder / "encoder.onnx", target)
        decoder = acl.graph.load(folder / "decoder.onnx", target)
        self.session = decoder.session(
            {each.name: each.name.replace("present", "past") for each in decoder.outputs[1:]}
        )

    def transcribe(self, path: Path, language: str | None) -> Iterator[str]:
        languages = self.config.get("lang_to_id", {})
        if language and f"<|{language}|>" not in (languages or ["<|en|>"]):
            known = ", ".join(name.strip("<|>") for name in languages) or "en"
            raise ValueError(f"the model does not know the language '{language}', only {known}")
        candidates = [token for name, token in languages.items() if language in (None, name.strip("<|>"))]
        extractor = self.processor.feature_extractor
        rate = extractor.sampling_rate
        for piece in pieces(read_sound(path, rate), extractor.n_samples, rate):
            if np.abs(piece).max(initial=0) > SILENCE:
                tokens = self.tokens(extractor(piece, sampling_rate=rate).input_features[0], candidates)
                yield self.processor.decode(tokens, skip_special_tokens=True).strip()

    def tokens(self, features: np.ndarray, languages: list[int]) -> list[int]:
        """The likeliest token at each step, after a prompt with the likeliest of `languages`."""
        config, fed = self.config, []
        sound = {spec.name: array for spec, array in zip(self.encoder.outputs, self.encoder.run(features[None]))}
        self.session.reset()

        def logits_after(token: int) -> np.ndarray:
            [logits] = self.session.run({"token": [[token]], "position": [[len(fed)]], **sound})
            fed.append(token)
            return logits[0, 0]

        logits = logits_after(config["decoder_start_token_id"])
        if languages:
            logits_after(languages[logits[languages].argmax()])
            logits_after(config["task_to_id"]["transcribe"])
        logits = logits_after(config["no_timestamps_token_id"])
        logits[config["begin_suppress_tokens"]] = -np.inf
        for _ in range(MOST_TOKENS):
            logits[config["suppress_tokens"]] = -np.inf
            token = int(logits[: config["eos_token_id"] + 1].argmax())  # the later ones are no text
            if token == config["eos_token_id"]:
                break
            logits = logits_after(token)
        return fed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path, help="the folder that export_whisper.py made")
    parser.add_argument("sound", type=Path)
    parser.add_argument("--language", help="such as en or de; by default the model tells it")
    parser.add_argument("--target", default="auto", help="auto, neon, cl or gles")
    arguments = parser.parse_args()
    try:
        for text in Whisper(arguments.model, arguments.target).transcribe(arguments.sound, arguments.language):
            print(text, flush=True)
    except (AclError, OSError, ValueError) as error:
        parser.exit(1, f"error: {error}\n")
