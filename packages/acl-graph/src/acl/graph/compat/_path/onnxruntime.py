"""Is found in place of onnxruntime after `acl.graph.compat.install()`."""

from acl.graph.compat.replacing import stand_in_for

stand_in_for("onnxruntime")
