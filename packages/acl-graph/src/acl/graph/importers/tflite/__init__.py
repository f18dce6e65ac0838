"""The TFLite importer."""

from .importer import import_tflite as import_tflite
from .importer import outline_tflite as outline_tflite
from .importer import supported_operators as supported_operators
