"""Classifiers exported from PyTorch, against ONNX Runtime on photos."""

from collections import Counter

import pytest

import acl.graph
from acl.graph import inspection

from .catalogue import CLASSIFIERS, RECENT_EXPORTS, difference
from .peers import peer_for

CASES = CLASSIFIERS | RECENT_EXPORTS
ANSWERS = {"chelsea.png": 285, "coffee.png": 967}  # Egyptian cat, espresso


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnx_runtime(name, target, photos, classifiers_dir, photos_dir):
    case = CASES[name]
    peer = peer_for(classifiers_dir / case.file)
    with acl.graph.load(classifiers_dir / case.file, target) as model:
        for photo in photos:
            x = case.input(photos_dir / photo)
            outputs = model.run(x)
            assert difference(outputs, peer(x)) <= case.tolerance, photo
            if name.startswith("resnet") and photo in ANSWERS:  # the trained ones
                assert outputs[0].argmax() == ANSWERS[photo]
        assert {step.target for step in model.steps} == {target}


@pytest.mark.parametrize(
    ("name", "others"),
    [
        ("resnet18", {"MaxPool2D": 1}),
        ("mobilenet_v2", {}),
        ("mobilenet_v3_small", {"ReduceMean": 9, "Mul": 9}),
        ("efficientnet_b0", {"ReduceMean": 16, "Mul": 16}),
        ("convnext_atto", {"Normalize": 17}),
        ("shufflenet_v2_x1_0", {"MaxPool2D": 1, "Concat": 16, "Take": 26}),
    ],
)
def test_only_unavoidable_work_is_left_between_the_layers(name, others, classifiers_dir):
    (program,) = inspection.programs(acl.graph.load(classifiers_dir / CASES[name].file, "reference"))
    left = Counter(node.op.kind_name for node in program.nodes if not node.multiply_adds and not node.op.is_view)
    assert left == Counter(others) + Counter(["Transpose", "ReduceMean"])
    assert program.nodes[0].op.kind_name == "Transpose"
