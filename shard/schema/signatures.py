"""Reads a signature while the classes that its annotations name may not exist yet."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

if sys.version_info >= (3, 14):
    from annotationlib import Format

    def signature_of(function: Callable[..., Any]) -> inspect.Signature:
        """Annotations need no quotes here, and `inspect.signature` would evaluate them."""
        return inspect.signature(function, annotation_format=Format.FORWARDREF)

else:
    signature_of = inspect.signature
