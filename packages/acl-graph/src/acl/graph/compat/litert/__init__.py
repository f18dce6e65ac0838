"""LiteRT's Python interpreter, on acl. As there, the names are in the module `interpreter` too."""

from .interpreter import Delegate, Interpreter, OpResolverType, SignatureRunner, load_delegate

__version__ = "2.1.0"  # of the interface, since programs compare it

__all__ = ["Delegate", "Interpreter", "OpResolverType", "SignatureRunner", "load_delegate"]
