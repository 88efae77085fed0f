"""The names that `network.bundles` accepts."""

from typing import Literal, get_args

# These comments are the manual's table, which `scripts/docs` writes.
BundleName = Literal[
    "core",  # Fetching from GitHub and GitLab, and their files; Stack Exchange, Wikipedia, MDN, standards, man pages
    "node",  # npm's registries, JSR, Node, three CDNs, and the docs of common tools and frameworks
    "python",  # pip's indexes; the docs of Python, packaging, uv and common frameworks; Read the Docs
    "aws",  # Documentation and the CLI's download, with no service endpoint
    "terraform",  # Its registry and docs, and HashiCorp's releases
    "opentofu",  # Its registry and docs
    "go",  # The module proxy, and docs
    "rust",  # Crates, toolchains and docs
    "jvm",  # Maven's and Gradle's repositories, and docs
    "browsers",  # Playwright's browser downloads
]

BUNDLE_NAMES: tuple[str, ...] = get_args(BundleName)

# Open for fetching only. As an API, which takes any method, one of these would take a push.
GIT_HOSTS: tuple[str, ...] = ("github.com", "gitlab.com")
