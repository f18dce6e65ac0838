"""CPU benchmarks: acl beside ONNX Runtime, OpenVINO, ncnn and LiteRT. `make bench` runs them."""
