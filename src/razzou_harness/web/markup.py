"""Fills in the templates. Whatever they are given comes out as text."""

import re
import time
from dataclasses import asdict
from functools import lru_cache
from typing import Any

import jinja2
from markdown_it import MarkdownIt
from markupsafe import Markup

from razzou_harness.api import requests
from razzou_harness.cli.team_wording import doing
from razzou_harness.cli.wording import amount
from razzou_harness.text import printable
from razzou_harness.web import cards

_MOST_CHARS = 100_000
_MOST_CELLS = 10_000  # short rows are filled up, so a small text can make a huge table
# No HTML, and no link or image: an agent's words may look tidy, but can't act, fetch or hide a target.
_MARKDOWN = MarkdownIt("js-default", {"maxNesting": 20, "breaks": True})
_MARKDOWN.disable(["link", "image", "autolink", "reference", "entity"])
_LANGUAGE = re.compile("|sh|bash|shell|console|py|python|js|javascript|ts|typescript|json|yaml|toml|sql|diff|text")
_NO_SYNTAX = re.compile(r"[^\s|`*_~#>+=:.)\\-]")
_TONES = {
    "good": ("accepted", "completed", "passed", "done", "frozen", "merged"),
    "bad": ("escalated", "failed", "blocked", "blocking", "deploy_failed", "verify_failed", "refused", "error"),
    "yours": ("ready_to_merge", "proposed", "in_review", "left_over", "overruled", "waits_for_you"),
    "quiet": ("pending", "cancelled", "ended", "waiting", "skipped", "open", "closed", "absent", "advisory"),
}
_WORDS = {"frozen": "designed", "decomposing": "writing the design", "pr_open": "pull request open"}


@lru_cache(256)
def markdown(text: str) -> Markup:
    """Shown as it was typed where Markdown would drop some of it, as it does with deep lists and surplus cells."""
    plain = Markup("<pre>{}</pre>").format(text := printable(text))
    lines = text.split("\n")
    if len(text) > _MOST_CHARS or len(lines) * max(line.count("|") for line in lines) > _MOST_CELLS:
        return plain
    tokens = _MARKDOWN.parse(text)
    kept = "".join(token.content + token.info for token in tokens)
    if len(_NO_SYNTAX.findall(kept)) < len(_NO_SYNTAX.findall(text)):
        return plain
    for token in tokens:
        if token.type == "fence" and not _LANGUAGE.fullmatch(token.info.strip()):
            token.content = f"{token.info}\n{token.content}"
        elif token.type == "list_item_open" and token.info:  # or the browser would number it anew
            token.attrs["value"] = int(token.info)
        token.attrs.pop("style", None)  # a table's alignment
        token.info = ""  # a fence's language would become a class
        if token.type in ("heading_open", "heading_close"):
            token.tag = "h4"  # below all of the page's own
    return Markup(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))


def coded(text: str) -> Markup:
    """The harness's messages put a command in backticks."""
    parts = re.split(r"`(harness [^`\n]*)`", printable(text))
    return Markup().join(Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in enumerate(parts))


def when(moment: float, seconds: bool = False) -> str:
    then = time.localtime(moment)
    day = "" if then[:3] == time.localtime()[:3] else time.strftime("%b %d, ", then)
    return day + time.strftime("%H:%M:%S" if seconds else "%H:%M", then)


def lasting(seconds: float) -> str:
    minutes = int(seconds // 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min" if minutes else f"{seconds:.0f} s"


def _as_text(value: object) -> object:
    return printable(value) if type(value) is str else "" if value is None else value


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_as_text,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {"requests": requests, "Form": cards.Form, "cancel": cards.cancel, "revise": cards.revise}
_TEMPLATES.filters |= {
    "markdown": markdown,
    "coded": coded,
    "when": when,
    "lasting": lasting,
    "doing": lambda item: doing(item).removesuffix(".").removesuffix(" is at work"),
    "route": lambda request: requests.route(type(request)),
    "fields": asdict,
    "amount": amount,
    "usd": "${:,.2f}".format,
    "cap": lambda usd: f"${usd:,.2f}".removesuffix(".00"),
    "words": lambda state: _WORDS.get(state, state.replace("_", " ")),
    "tone": lambda state: next((tone for tone, states in _TONES.items() if state in states), "busy"),
}


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.html").render(values)
