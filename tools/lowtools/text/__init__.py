"""IR as text: reading, checking, transforming and printing it, with located errors."""

from typing import TYPE_CHECKING

from lowdialect.lazy import lazy_exports

if TYPE_CHECKING:
    from lowtools.text.parser import parse
    from lowtools.text.pipeline import run_pipeline
    from lowtools.text.printer import print_ir
    from lowtools.text.registry import new_context
    from lowtools.text.source import read_source
    from lowtools.text.verifier import verify

__all__ = ["new_context", "parse", "print_ir", "read_source", "run_pipeline", "verify"]

__getattr__ = lazy_exports(
    __name__,
    {
        "new_context": "lowtools.text.registry",
        "parse": "lowtools.text.parser",
        "print_ir": "lowtools.text.printer",
        "read_source": "lowtools.text.source",
        "run_pipeline": "lowtools.text.pipeline",
        "verify": "lowtools.text.verifier",
    },
)
