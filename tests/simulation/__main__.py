"""Runs whole projects on the real core and daemon, with faults, and holds them to the promises."""

import argparse
import gc
import json
import multiprocessing
import os
import sys
import time
import traceback
from collections import Counter
from functools import partial

from tests.simulation import bugs, machine
from tests.simulation.world import Violation


def one(seed, verbose):
    world, error = machine.run(seed, verbose)
    problem = error and (str(error) if isinstance(error, Violation) else "".join(traceback.format_exception(error)))
    return seed, problem, world.counts, world.trace.hexdigest()[:16]


def main():
    parser = argparse.ArgumentParser(prog="scripts/simulate", description=__doc__)
    parser.add_argument("--seeds", type=int, default=10_000, help="how many (default: 10000)")
    parser.add_argument("--first", type=int, default=0, help="the seed to begin with")
    parser.add_argument("--seed", type=int, help="run only this one, and print each step")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes (default: one for each core)")
    parser.add_argument("--plant", choices=bugs.BUGS, help="put this bug in, and stop at the first seed that finds it")
    parser.add_argument("--json", action="store_true", help="end with what happened how often, and each seed's digest")
    options = parser.parse_args()
    machine.take_over()
    if options.plant:
        bugs.plant(options.plant)
    gc.freeze()
    gc.set_threshold(50_000)
    seeds = range(options.first, options.first + options.seeds) if options.seed is None else [options.seed]
    began, counts, digests, failed = time.monotonic(), Counter(), {}, []
    with multiprocessing.get_context("fork").Pool(options.jobs) as pool:
        each = map if options.jobs == 1 or len(seeds) == 1 else pool.imap
        for seed, problem, seen, digests[seed] in each(partial(one, verbose=options.seed is not None), seeds):
            counts += seen
            if problem:
                failed.append(seed)
                again = f"scripts/simulate --seed {seed}{f' --plant {options.plant}' * bool(options.plant)}"
                print(f"Seed {seed}: {problem}\n    To repeat it: {again}", flush=True)
                if options.plant:
                    break
    events = sum(count for name, count in counts.items() if "." in name)
    crashes = sum(count for name, count in counts.items() if name.startswith(("crash", "kill", "reboot")))
    print(f"{len(digests):,} seeds, {len(failed):,} failed: {events:,} events and {crashes:,} crashes", end=" ")
    print(f"in {time.monotonic() - began:.0f} s")
    if options.json:
        print(json.dumps({"counts": counts, "digests": digests}, sort_keys=True))
    return bool(failed)


sys.exit(main())
