"""What a sandboxed command can see and touch."""

from codewave.permissions.sandbox.failures import explain
from codewave.permissions.sandbox.reach import Reach
from codewave.permissions.sandbox.sandbox import Sandbox

__all__ = ["Reach", "Sandbox", "explain"]
