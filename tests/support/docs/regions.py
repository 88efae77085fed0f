"""What `scripts/docs` writes: the schemas, and the text between `<!-- generated: NAME WORDS -->` and `<!-- end -->`."""

import json
import re

from tests.support.docs import commands, diagrams, fields, tables
from tests.support.docs.pages import PAGES, ROOT

WRITERS = {
    "commands": commands.reference,
    "fields": fields.of_schema,
    "routes": fields.routes,
    "diagram": diagrams.diagram,
    "bundles": tables.bundles,
    "causes": tables.causes,
    "events": tables.events,
    "exits": tables.exits,
    "functions": tables.functions,
    "pauses": tables.pauses,
    "tools": tables.tools,
}
REGION = re.compile(r"^(<!-- generated: (.*?) -->\n)(?:(?!<!--).*\n)*(<!-- end -->)$", re.MULTILINE)


def rewritten(text):
    def region(found):
        name, *words = found[2].split()
        return f"{found[1]}\n{WRITERS[name](*words)}\n\n{found[3]}"

    text, count = REGION.subn(region, text)
    marks = re.findall(r"^\s*<!--\s*(?:generated|end)\b", text, re.MULTILINE)
    assert len(marks) == 2 * count, "a region's mark is misspelt or has no partner"
    return text


def outdated():
    """The right text of each file that has another."""
    schemas = {f"{name}.schema.json": schema for name, schema in fields.FILES.items()} | {"openapi.json": fields.API}
    right = {f"schemas/{name}": json.dumps(schema, indent=2) + "\n" for name, schema in schemas.items()}
    right |= {name: rewritten(text) for name, text in PAGES.items()}
    return {
        name: text for name, text in right.items() if not (ROOT / name).exists() or (ROOT / name).read_text() != text
    }
