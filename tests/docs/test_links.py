"""What the manual names is there, and it keeps to its glossary."""

import posixpath
import re
from functools import cache
from itertools import pairwise

from razzou_harness.core.events import EVENT_TYPES
from tests.support.docs import fields
from tests.support.docs.pages import MANUAL, PAGES, ROOT, inline, tokens


@cache
def anchors(page):
    """As GitHub makes them."""
    found = []
    for opening, heading in pairwise(tokens(page)):
        if opening.type == "heading_open":
            words = "".join(child.content for child in heading.children)
            found.append(re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-"))
    return {*found, *(f"{name}-{number}" for name in found for number in range(1, found.count(name)))}


def links(page):
    for token in inline(page, "link_open", "image"):
        path, _, anchor = (token.attrGet("href") or token.attrGet("src")).partition("#")
        if "://" not in path:
            yield posixpath.normpath(posixpath.join(posixpath.dirname(page), path)) if path else page, anchor


def names():
    return [(page, token.content) for page in MANUAL for token in inline(page, "code_inline")]


def test_every_link_leads_to_a_file_and_a_heading():
    assert [
        f"{page}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not (ROOT / target).exists() or (anchor and anchor not in anchors(target))
    ] == []


def test_the_readme_links_every_page():
    assert sorted({*MANUAL} - {target for target, _ in links("README.md")}) == ["README.md"]


def test_the_pages_that_the_source_names_are_there():
    sources = [*ROOT.glob("src/**/*.py"), *ROOT.glob("src/**/*.md")]
    named = {page for path in sources for page in re.findall(r"(?<![\w/])docs/[a-z-]+\.md", path.read_text())}
    assert named and named - {*PAGES} == set()


def test_the_sources_and_tests_that_it_names_are_there():
    folders = "|".join(path.name for path in (ROOT / "tests").iterdir() if path.is_dir())
    ours = [
        (page, name) for page, name in names() if re.fullmatch(rf"(src/razzou_harness|tests/({folders}))/[\w/.]*", name)
    ]
    assert ours
    assert [(page, name) for page, name in ours if not (ROOT / name).exists()] == []


def test_the_config_fields_that_it_names_are_there():
    config, settings = fields.FILES["config"], fields.SCHEMAS["settings"]
    known = {path.replace("[]", "") for path, _, _ in fields.walk(config)} | {*EVENT_TYPES}
    known |= {f"github.{key}" for key in settings["$defs"]["Github"]["properties"]}
    known |= {path.replace("[]", "") for path, _, _ in fields.walk(fields.SCHEMAS["Status"])}
    dotted = re.compile(rf"({'|'.join(config['properties'])})(\.\w+)+(?<!\.com)(?<!\.py)(?<!\.md)(?<!\.log)(?<!\.json)")
    named = [(page, name) for page, name in names() if dotted.fullmatch(name)]
    assert named
    assert [(page, name) for page, name in named if name not in known] == []


def test_no_page_uses_a_word_that_the_glossary_avoids():
    cells = re.findall(r"\| ([a-z][a-z, -]*) \|$", PAGES["docs/glossary.md"], re.MULTILINE)
    avoided = re.compile(rf"\b({'|'.join(', '.join(cells).split(', '))})s?\b", re.IGNORECASE)
    assert avoided.search("a Working Tree")
    texts = ((page, token.content) for page in MANUAL if page != "docs/glossary.md" for token in inline(page, "text"))
    assert [(page, word) for page, text in texts for word in avoided.findall(text)] == []
