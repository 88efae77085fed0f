"""What a host function is written with. These names are public: see docs/adding-a-function.md."""

from razzou_harness.functions.context import Context, Reply
from razzou_harness.functions.function import function
from razzou_harness.functions.policy import Policy
from razzou_harness.functions.signature import Refused

__all__ = ["Context", "Policy", "Refused", "Reply", "function"]
