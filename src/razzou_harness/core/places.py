"""Where things lie inside a sandbox, on any driver. The guest can import none of this, and spells them itself."""

HOME = "/sandbox"
WORK = f"{HOME}/work"  # the checkout
FILES = f"{HOME}/.harness"  # what the harness puts there
