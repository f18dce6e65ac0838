"""Cases for branches, loops and resource variables."""

import numpy as np

from ..flatbuffer import Body, Op, Tensor, constant, fed, options, schema
from .making import F32, I8, I16, I32, cases

BOOL = np.bool_


def handle():
    return Tensor(fields={"type": schema.TensorType.RESOURCE})


def variable(name):
    return Op("VAR_HANDLE", [], [handle()], options("VarHandle", sharedName=name))


def assign(name, value):
    made = variable(name)
    return [made, Op("ASSIGN_VARIABLE", [*made.outputs, value], [])]


def read(name, result):
    made = variable(name)
    return [made, Op("READ_VARIABLE", made.outputs, [result])]


def initialize(**values):
    body = Body([], [op for name, value in values.items() for op in assign(name, value)], [])
    return Op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=body))


def binary(kind, left, right, output=None):
    return Op(kind, [left, right], [output or left.like()], options(kind.title()))


def body(inputs, function):
    """`function` takes fresh tensors like `inputs`, and gives the operators and the outputs."""
    own = [each.like(fields=each.fields) for each in inputs]
    return Body(own, *function(*own))


def loop(inputs, goes_on, step):
    table = options("While", condSubgraphIndex=body(inputs, goes_on), bodySubgraphIndex=body(inputs, step))
    return Op("WHILE", inputs, [each.like(fields=each.fields) for each in inputs], table)


def branch(condition, inputs, chosen, otherwise, outputs):
    table = options("If", thenSubgraphIndex=body(inputs, chosen), elseSubgraphIndex=body(inputs, otherwise))
    return Op("IF", [condition, *inputs], outputs, table)


def below(limit):
    def goes_on(count, *_):
        op = Op("LESS", [count, constant(limit)], [Tensor(BOOL)])
        return [op], op.outputs

    return goes_on


def incremented(count):
    return binary("ADD", count, constant(1))


@cases([F32, I8, I16], (True, "fed"), (False, "fed"), (True, "constant"))
def choose(make, condition, form):
    def add(left, right):
        op = binary("ADD", left, right)
        return [op], op.outputs

    flag, left = (fed if form == "fed" else constant)([condition], BOOL), make.input((3, 4))
    return branch(flag, [left, make.constant((4,))], add, lambda left, _: ([], [left]), [left.like()])


@cases([F32, I8], (0,), (3,))
def repeat(make, trips):
    source, weights = make.input((2, 5)), make.weights((5, 5))

    def step(count, x, weights):
        ops = [incremented(count), Op("FULLY_CONNECTED", [x, weights, None], [x.like()], options("FullyConnected"))]
        return ops, [*ops[0].outputs, *ops[1].outputs, weights]

    return loop([fed(0, I32), source, weights], below(trips), step)


@cases([F32])
def composite(make):
    def gated(x, factors):
        gate = Op("LOGISTIC", [x], [Tensor()])
        product = binary("MUL", *gate.outputs, factors)
        return [gate, product], product.outputs

    inputs = [make.input((2, 3)), make.constant((3,))]
    table = options(
        "StableHLOComposite", name="gate", decompositionSubgraphIndex=body(inputs, gated), compositeAttributes=[0]
    )
    return Op("STABLEHLO_COMPOSITE", inputs, [Tensor()], table)


@cases([F32])
def repeat_and_grow(make):
    def step(count, x):
        ops = [incremented(count), Op("CONCATENATION", [x, x], [x.like()], options("Concatenation"))]
        return ops, [op.outputs[0] for op in ops]

    return loop([constant(0), make.input((2, 3))], below(3), step)


@cases([F32, I8, I16])
def sliding_window(make):
    """A streaming model's buffer."""
    chunk, start = make.input((1, 2, 3)), make.constant((1, 4, 3))
    old, joined, new = chunk.like(shape=(1, 4, 3)), chunk.like(), chunk.like(shape=(1, 4, 3))
    return [
        initialize(window=start),
        *read("window", old),
        Op("CONCATENATION", [old, chunk], [joined], options("Concatenation", axis=1)),
        Op("SLICE", [joined, constant([0, 2, 0]), constant([1, 4, 3])], [new]),
        *assign("window", new),
        Op("RESHAPE", [joined, constant([6, 3])], [chunk.like()]),
    ]


@cases([F32])
def settled_variable(make):
    weights = Tensor(shape=(5, 3))
    product = Op("FULLY_CONNECTED", [make.input((2, 3)), weights, None], [Tensor()], options("FullyConnected"))
    return [initialize(weights=make.constant((5, 3))), *read("weights", weights), product]


@cases([F32], ("passed",), ("named",))
def variable_in_a_loop(make, way):
    def step(count, x, given):
        old = Tensor(shape=(3,))
        named = variable("total")
        [used] = [given] if way == "passed" else named.outputs
        ops = [incremented(count), named, Op("READ_VARIABLE", [used], [old]), binary("ADD", old, x, Tensor(shape=(3,)))]
        return [*ops, Op("ASSIGN_VARIABLE", [used, *ops[-1].outputs], [])], [*ops[0].outputs, x, given]

    made = variable("total")
    repeated = loop([constant(0), make.input((3,)), *made.outputs], below(4), step)
    result = Op("READ_VARIABLE", repeated.outputs[2:], [Tensor(shape=(3,))])
    return [initialize(total=make.constant((3,))), made, repeated, result]


@cases([F32], (True,), (False,))
def variable_in_a_branch(make, condition):
    source = make.input((3,))
    chosen = branch(fed(condition, BOOL), [source], lambda x: (assign("last", x), [x]), lambda x: ([], [x]), [Tensor()])
    old, new = Tensor(shape=(3,)), Tensor(shape=(3,))
    return [
        initialize(last=make.constant((3,))),
        *read("last", old),
        chosen,
        *read("last", new),
        binary("SUB", new, old),
    ]
