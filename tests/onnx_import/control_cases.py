"""Models with loops, branches, functions and sequences, in ONNX's text form. Each takes x, of n x 3, and a count k."""

import numpy as np
import onnx.parser
from onnx import numpy_helper

CONTROL = {
    "a recurrence that reads outer tensors": """
        start = ReduceMean<axes=[0]>(x)
        y, z = Loop(k, , start)<body = b(int64 i, bool c, float[1, 3] h) => (bool d, float[1, 3] g, float[1, 3] r) {
            d = Identity(c) n = Shape<end=1>(x) at = Mod(i, n) row = Gather(x, at)
            p = MatMul(h, w) s = Add(p, row) g = Tanh(s) r = Neg(g)
        }>""",
    "a value that grows until its data says stop": """
        go = Constant<value = bool {1}>()
        y, z = Loop(, go, x)<body = b(int64 i, bool c, float[a, 3] h) => (bool d, float[e, 3] g, int64 r) {
            m = MatMul(x, w) g = Concat<axis=0>(h, m) r = Size(g) top = Constant<value = int64 {50}>() d = Less(r, top)
        }>""",
    "slices by the trip's number": """
        z = Neg(x) axes = Constant<value = int64[1] {0}>() one = Constant<value = int64[1] {1}>()
        y = Loop(k, , x)<body = b(int64 i, bool c, float[a, 3] h) => (bool d, float[e, 3] g) {
            d = Identity(c) at = Unsqueeze(i, axes) end = Add(at, one) before = Slice(h, axes, end)
            after = Slice(h, one, end) less = Neg(after) g = Concat<axis=0>(before, less, x)
        }>""",
    "a trip's number in a list": """
        y, z = Loop(k, , x)<body = b(int64[1] i, bool[1] c, float[n, 3] h) => (bool[1] d, float[n, 3] g, int64[2] r) {
            d = Identity(c) g = Add(h, x) r = Concat<axis=0>(i, i)
        }>""",
    "loops and branches within each other": """
        y, z = Loop(k, , x)<body = b(int64 i, bool c, float[n, 3] h) => (bool d, float[n, 3] g, float r) {
            d = Identity(c) r = ReduceSum<keepdims=0>(h) zero = Constant<value = float {0}>() up = Greater(r, zero)
            g = If(up)<then_branch = t() => (float[n, 3] u) {
                u = Loop(i, , h)<body = inner(int64 j, bool e, float[n, 3] p) => (bool f, float[n, 3] q) {
                    f = Identity(e) m = MatMul(p, w) q = Sub(m, x)
                }>
            }, else_branch = e() => (float[n, 3] v) { v = Abs(h) }>
        }>""",
    "a flag whose branch has a shape from data": """
        two = Constant<value = int64 {2}>() many = Greater(k, two) z = Relu(x)
        y = If(many)<then_branch = t() => (float[a, b] u) {
            found = NonZero(z) places = Transpose(found) u = Cast<to=1>(places)
        }, else_branch = e() => (float[a, b] v) { v = MatMul(z, w) }>""",
    "a scan along other axes and backwards": """
        start = ReduceMax<axes=[1], keepdims=0>(x)
        last, y, z = Scan(start, x, w)<
            num_scan_inputs=2, scan_input_axes=[-1, 0], scan_input_directions=[1, 0], scan_output_axes=[1, 0],
            scan_output_directions=[0, 1],
            body = b(float[n] h, float[n] column, float[3] row) => (float[n] g, float[n] p, float[3] q) {
                m = ReduceMin(row) s = Mul(h, m) g = Add(s, column) p = Relu(g) top = ReduceMax(g) q = Mul(row, top)
            }>""",
    "functions with attributes and absent inputs": """
        y = local.twice<slope=0.25>(x) leaky = local.leaky(x, k) z = local.leaky<by=2.0>(leaky)""",
    "a sequence that a loop fills": """
        first = SequenceConstruct(x)
        all = Loop(k, , first)<body = b(int64 i, bool c, seq(float[]) s) => (bool d, seq(float[]) t) {
            d = Identity(c) latest = SequenceAt(s, i) next = MatMul(latest, w) t = SequenceInsert(s, next)
        }>
        y = ConcatFromSequence<axis=-1, new_axis=1>(all) count = SequenceLength(all) z = Cast<to=1>(count)""",
    "rows that are split, mapped and joined": """
        rows = SplitToSequence<keepdims=0>(x) zero = Constant<value = int64 {0}>()
        mapped = SequenceMap(rows, w)<body = b(float[3] row, float[3, 3] m) => (float[3, 3] r) { r = Mul(row, m) }>
        more = SequenceInsert(mapped, w, zero) fewer = SequenceErase(more)
        y = ConcatFromSequence<axis=0>(fewer) z = SequenceAt(rows, zero)""",
    "parts that are picked from a split": """
        two = Constant<value = int64 {2}>() last = Constant<value = int64 {-1}>() zero = Constant<value = int64 {0}>()
        sizes = Constant<value = int64[2] {1, 2}>()
        pairs = SplitToSequence(x, two) columns = SplitToSequence<axis=-1>(x, sizes)
        rows = SplitToSequence<keepdims=0>(x)
        tail = SequenceAt(pairs, last) wide = SequenceAt(columns, last) row = SequenceAt(rows, zero)
        y = Add(tail, row) none = SequenceEmpty() one = SequenceInsert(none, wide) both = SequenceInsert(one, wide)
        z = ConcatFromSequence<axis=-2, new_axis=1>(both)""",
    "optional values": """
        some = Optional(x) nothing = Optional<type = float[3]>() y = OptionalGetElement(some)
        has = OptionalHasElement(nothing) z = Cast<to=1>(has)""",
}

FUNCTIONS = """
<domain: "local", opset_import: ["": 17]>
leaky <by: float = 0.5> (a, unused, low) => (b) { c = LeakyRelu<alpha: float = @by>(a) b = Clip(c, low) }
<domain: "local", opset_import: ["": 17, "local": 1]>
twice <slope> (a) => (b) { c = local.leaky<by: float = @slope>(a) b = local.leaky<by: float = @slope>(c) }
"""


def model_of(nodes, functions=FUNCTIONS, inputs="float[n, 3] x, int64 k", outputs="y, z", opset=17):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
    model = onnx.parser.parse_model(f"{header} test ({inputs}) => ({outputs}) {{ {nodes} }} {functions}")
    weights = np.random.default_rng(0).uniform(-0.6, 0.6, (3, 3)).astype(np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    return model


def feeds_of(chance, rows, count):
    return {"x": chance.reals(rows, 3), "k": np.array(count, np.int64)}
