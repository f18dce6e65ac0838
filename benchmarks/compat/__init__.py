"""Published packages that are written for ONNX Runtime or LiteRT, on their own engine and on acl."""
