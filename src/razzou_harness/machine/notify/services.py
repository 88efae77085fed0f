"""The `notify` setting. Its URLs are secrets, so a service is known by its place in the list and its scheme."""

import hashlib
import re
from dataclasses import dataclass, field

from razzou_harness.design.problems import Problem
from razzou_harness.machine.settings import Folders, Settings
from razzou_harness.network.settings import CompanyProxy

EXAMPLE = '"ntfys://ntfy.example.com/my-topic"'
MOST = 10  # each takes a process while it is sent to


@dataclass(frozen=True)
class Service:
    file: str
    index: int
    scheme: str
    url: str = field(repr=False)
    proxy: CompanyProxy | None = None

    @property
    def name(self) -> str:
        return f"notify[{self.index}] ({self.scheme}://...)"

    @property
    def mark(self) -> str:
        """The same wherever it moves in the list."""
        return hashlib.sha256(self.url.encode()).hexdigest()[:16]


def services_in(settings: Settings, folders: Folders) -> tuple[list[Service], list[Problem]]:
    """Those that look like a URL, and what is wrong with the rest. Only apprise can say more."""
    file, urls = str(folders.settings_file), settings.notify
    if not isinstance(urls, list):
        return [], [] if urls is None else [Problem(file, "notify", f"must be a list of URLs, like [{EXAMPLE}]")]
    found: dict[str, Service] = {}
    problems = []
    for index, value in enumerate(urls):
        url = value.strip() if isinstance(value, str) else ""
        if not (scheme := re.match(r"([A-Za-z0-9]{1,24})://", url)) or not url.isprintable():
            fault = f"is not a URL; write one of apprise's, like {EXAMPLE}"
        elif re.search(r"[\s,;]\w+://", url):
            fault = "holds several URLs; give each an entry of its own"
        elif url in found:
            fault = f"is the same as notify[{found[url].index}]; remove one"
        elif len(found) == MOST:
            fault = f"is one too many; keep {MOST} at most"
        else:
            found[url] = Service(file, index, scheme[1].lower(), url, settings.proxy)
            continue
        problems.append(Problem(file, f"notify[{index}]", fault))
    return [*found.values()], problems
