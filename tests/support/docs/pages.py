"""The manual, as a Markdown parser reads it."""

from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[3]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text() for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
}
# The changelog also tells of what is no more.
MANUAL = [name for name in PAGES if name != "CHANGELOG.md"]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(PAGES[page])


def blocks(page, *languages):
    """Its fenced blocks: all, or those in these languages."""
    return [each for each in tokens(page) if each.type == "fence" and (not languages or each.info in languages)]


def inline(page, *kinds):
    return [child for each in tokens(page) for child in each.children or () if child.type in kinds]
