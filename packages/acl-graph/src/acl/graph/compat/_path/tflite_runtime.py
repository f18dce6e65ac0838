"""Is found in place of tflite_runtime after `acl.graph.compat.install()`."""

from acl.graph.compat.replacing import stand_in_for

stand_in_for("tflite_runtime")
