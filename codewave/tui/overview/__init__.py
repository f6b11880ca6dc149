"""All conversations side by side: news of the others, and the dialog that lists them."""

from codewave.tui.overview.overview import Overview

__all__ = ["Overview"]
