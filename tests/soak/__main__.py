"""Kills real daemons at random instants, and runs many features through one. docs/soak.md gives the method."""

import argparse
import secrets
import shutil
import sys
import tempfile
from pathlib import Path

from tests.soak import crashes, endurance, processes

PARTS = ("local", "openshell", "endurance")


def positive(text):
    if (number := int(text)) < 1:
        raise ValueError
    return number


def main():
    parser = argparse.ArgumentParser("scripts/soak", description=__doc__)
    parser.add_argument(
        "parts",
        nargs="*",
        metavar="part",
        help="local or openshell for kills on that driver; endurance. By default all",
    )
    parser.add_argument("--kills", type=positive, default=200, help="on each driver (200)")
    parser.add_argument("--features", type=positive, default=1000, help="for endurance (1000)")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="of the projects and the instants")
    parser.add_argument("--small", action="store_true", help="smaller projects for the kills, as in CI")
    options = parser.parse_args()
    if unknown := {*options.parts} - {*PARTS}:
        parser.error(f"there is no part {min(unknown)}. Choose from {', '.join(PARTS)}")
    processes.adopt_orphans()
    folder, found = Path(tempfile.mkdtemp(prefix="soak-")).resolve(), []
    print(f"Seed {options.seed}, in {folder}", flush=True)
    for part in dict.fromkeys(options.parts or PARTS):
        if part == "endurance":
            violations = endurance.soak(folder, options.features)
        else:
            violations = crashes.soak(folder, part, options.seed, options.kills, options.small)
        found += [f"{part}: {each}" for each in violations]
    if found:
        sys.exit("\n".join([*found, f"{len(found)} violations with --seed {options.seed}. The files are in {folder}."]))
    shutil.rmtree(folder)
    print("No violation.")


main()
