"""The user that a sandbox's programs run as, on either driver."""

from razzou_harness.core.places import HOME

GITCONFIG = "[user]\nname = Developer (harness)\nemail = developer@harness.invalid\n[gc]\nauto = 0\n"
# Where installs land. Last on PATH, so that nothing written there can take the place of the shell that runs a check.
_INSTALLED = (f"{HOME}/.local/bin", f"{HOME}/.cargo/bin", f"{HOME}/go/bin")


def variables(*path: str) -> dict[str, str]:
    search = ":".join((*path, *_INSTALLED))
    return {"HOME": HOME, "USER": "agent", "SHELL": "/bin/bash", "LANG": "C.UTF-8", "PATH": search}
