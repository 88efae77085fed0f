"""The names that `network.bundles` accepts."""

from typing import Literal, get_args

BundleName = Literal["core", "node", "python", "aws", "terraform", "opentofu", "go", "rust", "jvm", "browsers"]

BUNDLE_NAMES: tuple[str, ...] = get_args(BundleName)

# Open for fetching only. As an API, which takes any method, one of these would take a push.
GIT_HOSTS: tuple[str, ...] = ("github.com", "gitlab.com")
