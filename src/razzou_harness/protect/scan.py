"""The tripwire's view of a checkout: a digest of every protected file on the disk.

Sandboxes load this file alone, on Python 3.9 or later, so it imports nothing from the package.
"""

import hashlib
import os
import re
import stat

SKIPPED_FOLDERS = frozenset((".git", "node_modules", ".terraform", "__pycache__", ".pytest_cache"))


def scan(root: str, pattern: str) -> dict[str, str]:
    """Maps each path below `root` that matches `pattern` to the SHA-256 of its content.

    A link gives "link:" and the digest of its target's name; a FIFO, socket or device "special"; a file that cannot be
    read "unreadable". Folders that are not entered are listed whatever the pattern, with a trailing slash: as "venv",
    or as "unreadable" (the root is "./").
    """
    matches = re.compile(pattern).fullmatch
    found = {}
    folders = [""]
    while folders:
        folder = folders.pop()
        try:
            with os.scandir(os.path.join(root, folder)) as listing:
                entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in listing}
        except OSError:
            found[folder or "./"] = "unreadable"
            continue
        if folder and entries.get("pyvenv.cfg") is False:
            found[folder] = "venv"
            continue
        for name, is_folder in entries.items():
            path = folder + name
            if not is_folder and matches(path):
                found[path] = _digest(os.path.join(root, path))
            elif is_folder and name not in SKIPPED_FOLDERS:
                folders.append(path + "/")
    return dict(sorted(found.items()))


def _digest(path: str) -> str:
    try:
        mode = os.lstat(path).st_mode
        if stat.S_ISLNK(mode):
            return "link:" + hashlib.sha256(os.fsencode(os.readlink(path))).hexdigest()
        if not stat.S_ISREG(mode):
            return "special"
        # A process that a check left running may swap the file between the look and the open.
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                return "special"
            digest = hashlib.sha256()
            while chunk := file.read(1 << 20):
                digest.update(chunk)
            return digest.hexdigest()
    except OSError:
        return "unreadable"
