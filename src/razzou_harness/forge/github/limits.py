"""GitHub's rate limits, as its replies state them."""

import time
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx

from razzou_harness.forge.contract import ForgeDown
from razzou_harness.forge.github.site import Time

_LONGEST_SEC = 3660
_BURST = 20  # writes in a minute, after which they keep a second apart


def server_time(reply: httpx.Response) -> float:
    """Its deadlines go by its own clock."""
    with suppress(ValueError, KeyError):
        return parsedate_to_datetime(reply.headers["date"]).timestamp()
    return time.time()


class Limits:
    def __init__(self, time: Time, shared: bool) -> None:
        """Of a quota that is `shared` with the owner's other tools, the last fiftieth is left to them."""
        self._time, self._shared = time, shared
        self._until, self._why, self._strikes, self._low_until = 0.0, "", 0, 0.0
        self._writes = deque[float](maxlen=_BURST)

    @property
    def low(self) -> bool:
        """Less than a tenth of the hour's quota is left."""
        return self._time.now() < self._low_until

    def check(self) -> None:
        if self._time.now() < self._until:
            raise self._down()

    async def before_write(self) -> None:
        if len(self._writes) == _BURST and self._time.now() - self._writes[0] < 60:
            await self._time.sleep(1)
        self._writes.append(self._time.now())

    def note(self, reply: httpx.Response) -> None:
        """Raises ForgeDown if the reply is a limit's refusal."""
        now = self._time.now()
        left, whole = _number(reply, "x-ratelimit-remaining"), _number(reply, "x-ratelimit-limit")
        reset, after = _number(reply, "x-ratelimit-reset"), _number(reply, "retry-after")
        to_reset = max(1, reset + 1 - server_time(reply)) if reset else 60
        if left is not None and whole:
            self._low_until = now + min(to_reset, _LONGEST_SEC) if left < whole / 10 else 0
        status = reply.status_code
        worded = status == 403 and any(words in reply.text.lower() for words in ("rate limit", "abuse detection"))
        refused = status == 429 or worded or (status == 403 and after is not None)
        if after is not None and (refused or status == 503):
            self._wait(after, "GitHub asks for a pause")
        elif left is not None and left <= ((whole or 0) // 50 if self._shared else 0):
            self._wait(to_reset, f"GitHub's hourly rate limit is {'nearly ' if left else ''}used up")
        elif refused and now >= self._until:  # requests that were under way together are one strike
            self._wait(60 * 2 ** min(self._strikes, 4), "GitHub's secondary rate limit was reached")
            self._strikes += 1
        if refused:
            raise self._down()
        if now >= self._until:
            self._strikes = 0

    def _wait(self, seconds: float, why: str) -> None:
        self._until, self._why = max(self._until, self._time.now() + min(seconds, _LONGEST_SEC)), why

    def _down(self) -> ForgeDown:
        return ForgeDown(f"{self._why}. Nothing is sent until {datetime.fromtimestamp(self._until, UTC):%H:%M:%S} UTC.")


def _number(reply: httpx.Response, header: str) -> int | None:
    value = reply.headers.get(header, "")
    return int(value) if value.isascii() and value.isdigit() and len(value) < 19 else None
