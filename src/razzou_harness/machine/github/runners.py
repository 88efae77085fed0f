"""Whether a site can run the harness's workflow."""

from collections.abc import Iterator

from razzou_harness.forge.github.site import Site, is_cloud, is_loopback
from razzou_harness.machine.findings import Finding


def runners(site: Site) -> Iterator[Finding]:
    if not (is_cloud(site.host) or is_loopback(site.host)):
        detail = (
            f"the harness's workflow can't run on GitHub Enterprise Server, which {site.host} seems to be: "
            "it has no hosted runners, and lacks the artifact actions"
        )
        yield Finding("github runners", "warn", detail, "To go by your own CI: harness setup --no-manage")
