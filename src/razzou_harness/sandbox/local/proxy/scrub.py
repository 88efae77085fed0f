"""Taking keys out of what a host sends back. Pure."""

import base64
import html
import json
import re
from collections.abc import Mapping
from urllib.parse import quote, quote_plus

_MIN_BASE64 = 8  # anything shorter would turn up in innocent data


def secret_forms(secret: str) -> set[bytes]:
    """The spellings in which a host is likely to echo a key."""
    in_urls = {quote(secret, safe=""), quote(secret), quote_plus(secret)}
    in_urls |= {re.sub("%..", lambda escape: escape[0].lower(), form) for form in in_urls}
    in_json = {json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]}
    in_json |= {re.sub("[<>&]", lambda unsafe: f"\\u{ord(unsafe[0]):04x}", form) for form in in_json}
    in_json |= {form.replace("/", "\\/") for form in in_json}
    encoded = _inside_base64(secret.encode())
    encoded |= {form.replace("/", "\\/") for form in encoded} | {quote(form, safe="") for form in encoded}
    return {form.encode() for form in {secret, html.escape(secret), *in_urls, *in_json, *encoded}}


def _inside_base64(secret: bytes) -> set[str]:
    """The characters that the secret alone decides, at each alignment: an earlier request chose the user name."""
    forms = (
        base64.b64encode(bytes(shift) + secret)[(shift * 8 + 5) // 6 : (shift + len(secret)) * 8 // 6].decode()
        for shift in range(3)
    )
    return {form for form in forms if len(form) >= _MIN_BASE64}


class Scrubber:
    """Replaces each form of a key. How a stream is cut into chunks makes no difference to the result."""

    def __init__(self, replacements: Mapping[bytes, bytes], *, keeps_length: bool = False) -> None:
        self.keeps_length = keeps_length  # then ranges, lengths and encodings pass as they are
        self._replacements = replacements
        self._pattern = re.compile(b"|".join(map(re.escape, sorted(replacements, key=len, reverse=True))))
        self._held = b""

    def whole(self, text: bytes) -> bytes:
        return self._pattern.sub(lambda match: self._replacements[match[0]], text)

    def feed(self, chunk: bytes) -> bytes:
        """All that is safe to pass on. Only a tail that could grow into a form waits for the next chunk."""
        text = self._held + chunk
        parts, done = [], 0
        undecided = self._undecided_from(text, 0)
        for match in self._pattern.finditer(text):
            if match.start() >= undecided:
                break
            parts += [text[done : match.start()], self._replacements[match[0]]]
            done = match.end()
            if done > undecided:
                undecided = self._undecided_from(text, done)
        self._held = text[undecided:]
        return b"".join([*parts, text[done:undecided]])

    def finish(self) -> bytes:
        held, self._held = self._held, b""
        return self.whole(held)

    def _undecided_from(self, text: bytes, start: int) -> int:
        earliest = len(text)
        for form in self._replacements:
            index = text.find(form[:1], max(start, len(text) - len(form) + 1), earliest)
            while index >= 0 and not form.startswith(text[index:]):
                index = text.find(form[:1], index + 1, earliest)
            if index >= 0:
                earliest = index
        return earliest
