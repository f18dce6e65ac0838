"""The cache of compiled programs, and the tuner with its stored winners."""

import hashlib
import json
from dataclasses import replace

import numpy as np
import pytest

from acl.cl import programs
from acl.cl.backend import ClBackend
from acl.core import CompileOptions, DataType, FileError
from acl.core.gpu.driver import cache
from acl.core.gpu.lowering.tiling import Tiling
from acl.core.gpu.tuning.trial import Timing, Trial
from acl.core.testing import Case, check

DEFAULT, OTHER = Tiling("direct", 64, 32, 4, 8), Tiling("direct", 1, 512, 1, 8)
DAMAGE = {
    "empty": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2],
    "flipped": lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
    "newer": lambda data: data.replace(b"format 1", b"format 2", 1),
    "foreign": lambda data: np.random.default_rng(0).bytes(len(data)),
}


def layers(data_type=DataType.F32):
    def recipe(draft):
        return draft.conv(draft.conv(draft.tensor(5, 6, 6, 8), 8, 1, "relu"), 8, 1, "relu")

    return Case("layers", frozenset(), data_type, recipe)


def kernels(backend):
    return {step.kernel for step in backend.compile(layers().build()[0], CompileOptions()).steps}


@pytest.fixture
def sources(monkeypatch):
    """The programs that were built from their text, and not from a binary."""
    built, program = [], programs.Program

    def recording(context, *origin):
        built.extend(text for text in origin if isinstance(text, str))
        return program(context, *origin)

    monkeypatch.setattr(programs, "Program", recording)
    return built


@pytest.fixture
def tuner(backend, cache_dir, monkeypatch):
    """Two candidates, and a clock by which the second is faster."""
    monkeypatch.setattr(backend, "tilings", lambda problem: [DEFAULT, OTHER])
    monkeypatch.setattr(backend.device, "limits", replace(backend.device.limits, is_gpu=False))
    monkeypatch.setattr(Trial, "_race", lambda self, heat: {each: Timing(1.0 + (each == DEFAULT), 1) for each in heat})
    return backend


def test_a_second_start_compiles_nothing(new_queue, cache_dir, sources):
    for _ in range(2):
        assert check(ClBackend(new_queue()), layers())
        assert len(sources) == 1
    assert [path.suffix for path in (cache_dir / "opencl").iterdir()] == [""]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_binary_is_rebuilt(new_queue, cache_dir, sources, damage):
    check(ClBackend(new_queue()), layers())
    [path] = (cache_dir / "opencl").iterdir()
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert check(ClBackend(new_queue()), layers())
    assert len(sources) == 2
    assert cache.load(path)


def test_a_binary_that_the_driver_refuses_is_rebuilt(new_queue, cache_dir, sources):
    check(ClBackend(new_queue()), layers())
    [path] = (cache_dir / "opencl").iterdir()
    cache.store(path, b"from another version of the driver")
    assert check(ClBackend(new_queue()), layers())
    assert len(sources) == 2


def test_a_file_in_anothers_place_is_ignored(cache_dir):
    first, second = cache.cache_path("opencl", "first"), cache.cache_path("opencl", "second")
    cache.store(first, b"binary\n")
    second.write_bytes(first.read_bytes())
    assert (cache.load(first), cache.load(second)) == (b"binary\n", None)


def test_a_cache_that_cannot_be_written_stops_only_the_tuner(new_queue, tuner, cache_dir):
    cache_dir.write_text("a file where the folder should be")  # unlike permissions, it also stops root
    assert check(ClBackend(new_queue()), layers())
    with pytest.raises(FileError, match="set ACL_CACHE_DIR"):
        tuner.tune(layers().build()[0])


def test_the_winner_is_stored_and_used(tuner, monkeypatch):
    program, calls = layers().build()[0], []
    assert kernels(tuner) == {str(DEFAULT)}
    [layer] = tuner.tune(program, progress=lambda done, total, name: calls.append((done, total)))
    assert (layer.kernel, layer.default_seconds, layer.best_seconds, layer.rejected) == (str(OTHER), 2, 1, 0)
    assert calls == [(0, 1), (1, 1)]
    assert kernels(tuner) == {str(OTHER)}
    assert check(tuner, layers())
    assert tuner.tune(program) == []
    assert tuner.tune(program, retune=True) == [layer]
    monkeypatch.setattr(tuner.device, "identity", "a newer driver")
    assert kernels(tuner) == {str(DEFAULT)}


@pytest.mark.parametrize("data_type", [DataType.F32, DataType.QASYMM8], ids=lambda data_type: data_type.name)
def test_a_faster_but_wrong_candidate_loses(tuner, monkeypatch, data_type):
    prepare = tuner.device.prepare

    def forgetting_the_last_pixel(launches):
        return prepare(
            [
                replace(launch, groups=(launch.groups[0] - 1, 1, 1)) if launch.constants.get("BM") == 1 else launch
                for launch in launches
            ]
        )

    monkeypatch.setattr(tuner.device, "prepare", forgetting_the_last_pixel)
    [layer] = tuner.tune(layers(data_type).build()[0])
    assert (layer.kernel, layer.candidates, layer.rejected) == (str(DEFAULT), 2, 1)


@pytest.mark.parametrize(("seconds", "kept"), [([1, 2], DEFAULT), ([2, 1], OTHER)])
def test_on_a_gpu_winners_stay_only_if_the_whole_program_gains(tuner, limited, monkeypatch, seconds, kept):
    limited(is_gpu=True)
    monkeypatch.setattr("acl.core.gpu.tuning.tuner.race", lambda device, entrants, rounds: seconds)
    [layer] = tuner.tune(layers().build()[0])
    assert layer.kernel.removesuffix("_baked") == str(kept)
    assert kernels(tuner) == {layer.kernel}


def test_a_separable_pair_is_tuned_after_its_halves(limited, cache_dir, monkeypatch):
    backend = limited(is_gpu=True, fast_local_memory=True)
    monkeypatch.setattr(backend, "tuned_candidates", 2)
    monkeypatch.setattr("acl.core.gpu.tuning.tuner._FINALISTS", 0)
    case = Case("pair", frozenset(), DataType.QASYMM8, lambda d: d.conv(d.depthwise(d.tensor(1, 6, 6, 8)), 12))
    depthwise, pointwise, pair = backend.tune(case.build()[0])
    assert depthwise.rejected == pointwise.rejected == pair.rejected == 0
    used = [step.kernel for step in backend.compile(case.build()[0], CompileOptions()).steps]
    assert used == ([depthwise.kernel, pointwise.kernel] if pair.kernel == "apart" else [pair.kernel])
    assert check(backend, case)


def test_a_tuning_file_of_format_1_is_used(tuner):
    """Users keep these files, so neither this key nor this name may change."""
    payload = b'{"data_type=F32 images=5 c=8 n=8 size=6x6 output=6x6": "direct_1x512x16_1x8_baked"}'
    checksum = hashlib.sha256(tuner.tuning_path.name.encode() + payload).hexdigest().encode()
    tuner.tuning_path.parent.mkdir(parents=True)
    tuner.tuning_path.write_bytes(b"acl gpu cache, format 1\n" + checksum + b"\n" + payload)
    assert kernels(tuner) == {"direct_1x512x16_1x8_baked"}


def test_damaged_or_stale_winners_are_ignored(tuner):
    [layer] = tuner.tune(layers().build()[0])
    path = tuner.tuning_path
    intact = path.read_bytes()
    for damage in DAMAGE.values():
        path.write_bytes(damage(intact))
        assert kernels(tuner) == {str(DEFAULT)}
    for content in ({layer.problem: "direct_3x3x3_3x3"}, {layer.problem: [1]}, [], "text"):
        cache.store(path, json.dumps(content).encode())
        assert kernels(tuner) == {str(DEFAULT)}


def test_tuning_with_the_real_clock(backend, cache_dir, monkeypatch):
    monkeypatch.setattr(backend, "tuned_candidates", 2)
    [layer] = backend.tune(layers().build()[0])
    assert layer.rejected == 0
    assert kernels(backend) == {layer.kernel}
    assert check(backend, layers())


def test_only_a_discrete_gpu_or_the_winner_of_a_race_outpaces_the_cpu(limited, cache_dir):
    def heavy(side):
        return Case("", frozenset(), DataType.F32, lambda d: d.conv(d.tensor(1, side, side, 256), 256)).build()[0]

    board = limited(is_gpu=True, is_discrete=False)
    assert not board.outpaces_cpu(heavy(32))
    board.record_race(heavy(32), won=True)
    assert (board.outpaces_cpu(heavy(32)), board.outpaces_cpu(heavy(40))) == (True, False)
    card = limited(is_discrete=True)
    card.record_race(heavy(32), won=False)
    assert (card.outpaces_cpu(heavy(32)), card.outpaces_cpu(heavy(40))) == (False, True)
