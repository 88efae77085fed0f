"""`scripts/docs`."""

from tests.support.docs.pages import ROOT
from tests.support.docs.regions import outdated

for name, text in outdated().items():
    (ROOT / name).write_text(text)
    print(name)
