"""Who calls a host function: by default the owner. Which agent it is follows from its sandbox alone."""

from typing import NamedTuple

from razzou_harness.core.functions import OWNER
from razzou_harness.functions import policy


class Caller(NamedTuple):
    role: policy.Caller = "owner"
    subject: str = ""
    sandbox: str = ""

    @property
    def name(self) -> str:
        return self.sandbox or OWNER
