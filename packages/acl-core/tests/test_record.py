import dataclasses
import pickle

import pytest

from acl.core.record import record


@record()
class Point:
    x: int
    y: int = 2


@dataclasses.dataclass(frozen=True)
class Twin:
    x: int
    y: int = 2


def test_a_record_behaves_as_a_frozen_dataclass():
    point, twin = Point(1), Twin(1)
    assert repr(point) == repr(twin).replace("Twin", "Point")
    assert hash(point) == hash(twin)
    assert point == Point(y=2, x=1) == pickle.loads(pickle.dumps(point))
    assert point not in (twin, Point(1, 3))
    assert dataclasses.asdict(dataclasses.replace(point, y=5)) == {"x": 1, "y": 5}
    with pytest.raises(dataclasses.FrozenInstanceError):
        point.x = 3


def test_each_record_gets_its_own_default_from_a_factory():
    @record()
    class Bag:
        items: list = dataclasses.field(default_factory=list)

    assert Bag().items == []
    assert Bag().items is not Bag().items
    assert Bag([1]).items == [1]


@pytest.mark.parametrize(("arguments", "options"), [((), {}), ((1, 2, 3), {}), ((1,), {"x": 1}), ((1,), {"z": 1})])
def test_wrong_arguments(arguments, options):
    with pytest.raises(TypeError, match="Point takes"):
        Point(*arguments, **options)
