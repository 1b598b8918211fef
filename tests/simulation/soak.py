"""Runs random schedules on every core: `make soak`. `make soak SEED=n` runs one, and prints its steps."""

import argparse
import gc
import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.simulation.responders import run_responder_schedule
from tests.simulation.schedule import run_schedule

RESPONDER_SEED_INTERVAL = 5


def run_schedules(seed, trace=lambda line: None):
    """Run the schedule of `seed`, and for some seeds a responder's too. Return the injected faults."""
    faults = run_schedule(seed, trace).injector.injected
    if seed % RESPONDER_SEED_INTERVAL == 0:
        trace("profile: responder")
        faults += run_responder_schedule(seed).injector.injected
    return faults


def run_seed(seed):
    """Return `seed`, the schedule's error if any, and the number of injected faults of each type."""
    try:
        return seed, None, Counter(fault.name for _, _, fault in run_schedules(seed))
    except Exception as error:
        return seed, repr(error), Counter()


def prepare_worker():
    """Load moto and botocore's models, and exclude them from garbage collection."""
    run_seed(0)
    gc.collect()
    gc.freeze()
    gc.set_threshold(100_000)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schedules", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seed", type=int)
    parser.add_argument("--workers", type=int, default=os.process_cpu_count())
    options = parser.parse_args()
    if options.seed is not None:
        run_schedules(options.seed, trace=print)
        return print(f"seed {options.seed} passes")

    failure_count, fault_counts = 0, Counter()
    seeds = range(options.first, options.first + options.schedules)
    with ProcessPoolExecutor(options.workers, initializer=prepare_worker) as pool:
        for count, (seed, error, injected) in enumerate(pool.map(run_seed, seeds, chunksize=10), 1):
            fault_counts += injected
            if error:
                failure_count += 1
                print(f"FAILED {error}; reproduce with: make soak SEED={seed}", flush=True)
            if count % 500 == 0:
                print(f"{count} schedules, {failure_count} failed", flush=True)
    print(f"{len(seeds) - failure_count} of {len(seeds)} schedules pass")
    print(f"{fault_counts.total()} faults: {dict(fault_counts)}")
    return sys.exit(1 if failure_count else 0)


if __name__ == "__main__":
    main()
