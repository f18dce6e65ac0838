"""Loops, branches and variables, in graphs that belong to no file format."""

import _thread
import itertools
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from acl.core import LimitError, ModelError, ShapeError, StateError, limits, ops
from acl.core.ir.builder import constant_value
from acl.graph import control, inspection
from acl.graph.graph import Graph, Operation, TensorSpec
from acl.graph.model import Model
from acl.graph.options import Options
from acl.graph.planning.planner import Planner

ADD, MULTIPLY, LESS = ops.Binary(ops.BinaryKind.ADD), ops.Binary(ops.BinaryKind.MUL), ops.Compare(ops.CompareKind.LESS)


def node(op, inputs, output):
    return Operation(output, "Op", tuple(inputs.split()), (output,), lambda builder, values: [builder.add(op, *values)])


def graph(inputs, outputs, operations, initial_state=None, **constants):
    specs = [
        tuple(TensorSpec(name, (None,), np.dtype(np.float32)) for name in names.split()) for names in (inputs, outputs)
    ]
    values = {name: constant_value(floats(*data)) for name, data in constants.items()}
    return Graph("test", *specs, values, tuple(operations), initial_state=initial_state)


def floats(*numbers):
    return np.array(numbers, np.float32)


def model_of(whole, target="reference"):
    return Model(whole, Options(target=target))


@pytest.fixture
def plans(monkeypatch):
    made, plan = [], Planner._plan
    monkeypatch.setattr(Planner, "_plan", lambda *arguments: made.append(1) or plan(*arguments))
    return made


def counting(step=1, target="reference"):
    """Appends i, i + step and so on to `list`, while they are below `end`."""
    condition = graph("i list end", "more", [node(LESS, "i end", "more")])
    operations = [node(ADD, "i step", "next"), node(ops.Concat(0), "list i", "longer")]
    body = graph("i list end", "next longer end", operations, step=[step])
    loop = control.while_loop("loop", "While", ["i", "list", "end"], ["last", "all", "same"], condition, body)
    return model_of(graph("i list end", "last all same", loop), target)


def test_a_growing_loop_is_planned_once(plans):
    model = counting()
    model.run([floats(0), floats(7, 8), floats(3)])
    made = len(plans)
    for end in (0, 1, 40):
        inputs = [floats(0), floats(7, 8), floats(end)]
        outputs = model.run(inputs)
        assert [each.tolist() for each in outputs] == [[end], [7, 8, *range(end)], [end]]
        assert not any(np.shares_memory(output, given) for output in outputs for given in inputs)
    assert len(plans) == made == 2


def test_a_loop_that_never_ends_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "MAX_TRIPS", 50)
    model = counting(step=0)
    with pytest.raises(LimitError, match=r"'loop'.*limit of 50 trips"):
        model.run([floats(0), floats(7, 8), floats(3)])
    assert model.run([floats(3), floats(7, 8), floats(3)])[1].tolist() == [7, 8]


def test_an_interrupt_stops_a_loop(monkeypatch, request):
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    trips, is_true = itertools.count(), control.is_true
    monkeypatch.setattr(control, "is_true", lambda x: (next(trips) == 20 and _thread.interrupt_main()) or is_true(x))
    with pytest.raises(KeyboardInterrupt):
        counting(step=0).run([floats(0), floats(7, 8), floats(3)])


def test_the_profile_covers_a_body():
    model = counting()
    steps = inspection.profile(model, [floats(0), floats(7, 8), floats(3)])
    assert [step for step, _ in steps] == model.steps
    assert "longer" in {step.name for step in model.steps}


def test_conditions_on_data_do_not_multiply_the_plans(plans):
    double, keep = graph("x", "y", [node(ADD, "x x", "y")]), graph("x", "x", [])
    operations = []
    for index in range(6):
        operations.append(node(LESS, f"gate{index} zero", f"on{index}"))
        operations += control.choice("if", "If", [f"on{index}", f"x{index}"], [f"x{index + 1}"], double, keep)
    model = model_of(graph(" ".join(["x0", *(f"gate{index}" for index in range(6))]), "x6", operations, zero=[0]))
    for signs in itertools.product((-1, 1), repeat=6):
        assert model.run([floats(1, 2), *map(floats, signs)])[0][0] == 2 ** signs.count(-1)
    assert len(plans) == 1 + 2 * 6


@pytest.mark.parametrize(("uses", "words"), [(1, "nest deeper"), (4, "nodes")])
def test_nesting_is_limited(uses, words):
    def nest():
        body = graph("x0", "x0", [])
        for _ in range(limits.MAX_NESTING + 1):
            calls = [control.call("f", "Call", [f"x{use}"], [f"x{use + 1}"], body)[0] for use in range(uses)]
            body = graph("x0", f"x{uses}", calls)

    with pytest.raises(LimitError, match=words):
        nest()


def test_a_body_must_fit():
    with pytest.raises(ModelError, match="must have 2 input"):
        control.call("f", "Call", ["a", "b"], ["c"], graph("x", "x", []))


def summing():
    start = graph("", "first", [node(MULTIPLY, "ones ten", "first")], ones=[1, 1], ten=[10])
    return model_of(graph("x total", "sum sum", [node(ADD, "x total", "sum")], start))


def test_variables_last_until_a_reset():
    model = summing()
    assert [spec.name for spec in (*model.inputs, *model.outputs)] == ["x", "sum"]
    model.run(floats(1, 2))[0][:] = 0
    with pytest.raises(ShapeError):
        model.run(floats(1, 2, 3))
    inspection.profile(model, floats(1, 2))
    assert model.run(floats(1, 2))[0].tolist() == [12, 14]
    model.reset()
    assert model.run(floats(1, 2))[0].tolist() == [11, 12]
    model.close()
    with pytest.raises(StateError):
        model.reset()


def test_no_thread_loses_an_update():
    model = summing()
    with ThreadPoolExecutor(4) as pool:
        totals = pool.map(lambda _: model.run(floats(1, 1))[0][0], range(200))
    assert sorted(totals) == list(range(11, 211))


def test_a_session_has_its_own_variables():
    model = summing()
    model.run(floats(5, 5))
    session = model.session({})
    assert [session.run(floats(1, 2))[0].tolist() for _ in range(2)] == [[11, 12], [12, 14]]
    assert model.run(floats(0, 0))[0].tolist() == [15, 15]
    session.reset()
    assert session.state["total"].tolist() == [10, 10]


def test_a_back_end_that_wants_numbers_runs_a_body_and_is_closed_with_the_model(install):
    backend = install("other")
    with counting(target="other") as model:
        assert model.run([floats(0), floats(7), floats(3)])[1].tolist() == [7, 0, 1, 2]
    assert len(backend.closed) == len(backend.compiled) > 1


def test_threads_share_a_loop():
    model = counting()
    with ThreadPoolExecutor(4) as pool:
        lists = list(pool.map(lambda end: model.run([floats(0), floats(), floats(end % 9)])[1], range(60)))
    assert [each.tolist() for each in lists] == [list(range(end % 9)) for end in range(60)]
