"""precision="f16" stores every map and weight in half, and keeps the answers."""

import pytest

import acl.graph
from acl.core import DataType
from acl.graph import inspection

from .catalogue import CLASSIFIERS, PUBLISHED, difference
from .peers import peer_for

# F16 rounds by up to 2**-11 at each of some fifty layers. A mask with steep logits can move further.
TOLERANCE = 50 * 2**-11


@pytest.mark.parametrize(
    "name", [pytest.param("resnet18", marks=pytest.mark.slow), "blazeface_short_f16", "fastestdet"]
)
def test_stays_close_to_the_peers_f32(name, target, request, models_dir, photos_dir):
    case = CLASSIFIERS.get(name) or PUBLISHED[name]
    path = (models_dir if name in PUBLISHED else request.getfixturevalue("classifiers_dir")) / case.file
    x = case.input(photos_dir / "chelsea.png")
    with acl.graph.load(path, target, precision="f16") as model:
        outputs, expected = model.run(x), peer_for(path)(x)
        (program,) = inspection.programs(model)
        assert {step.target for step in model.steps} == {target}
    layers = [node for node in program.nodes if node.multiply_adds]
    assert {value.data_type for node in layers for value in (*node.inputs[:2], node.output)} == {DataType.F16}
    assert 0 < difference(outputs, expected) <= TOLERANCE
    if name in CLASSIFIERS:
        assert outputs[0].argmax() == expected[0].argmax()
