import numpy as np

import acl.gles
from acl.core import Tensor


def test_a_layer_reads_a_tensor_that_was_copied_to_the_device():
    values = np.arange(-6, 6, dtype=np.float32).reshape(3, 4).T
    src, dst, layer = acl.gles.to_device(values), Tensor(), acl.gles.ActivationLayer()
    layer.configure(src, dst, "relu")
    layer.run()
    assert src.storage.device is dst.storage.device
    assert np.array_equal(dst.numpy(), np.maximum(values, 0))
