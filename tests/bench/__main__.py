"""Measures the loop against the GitHub stand-in, with scripted agents. See docs/performance.md.

Prints one line for each figure, and exits with 1 if any figure misses its goal.
"""

import argparse
import sys

from tests.bench import counts, growth, speed

# Each measure is a function that yields `Figure`s.
MEASURES = {
    "agent_runs": counts.agent_runs,
    "suite_runs": counts.suite_runs,
    "prompts": counts.prompts,
    "requests": counts.requests,
    "overhead": speed.overhead,
    "network": speed.network,
    "parallel": speed.parallel,
    "status": growth.status,
    "report": growth.report,
    "memory": growth.memory,
    "oversize": growth.oversize,
    "large_repo": growth.large_repo,
    "long_text": growth.long_text,
    "fleet": speed.fleet,
    "failover": speed.failover,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__)
    parser.add_argument(
        "measures", nargs="*", metavar="MEASURE", help=f"any of {', '.join(MEASURES)}; default: all"
    )
    names = parser.parse_args().measures or list(MEASURES)
    for name in names:
        if name not in MEASURES:
            parser.error(f"there is no measure {name}")

    exit_status = 0
    for name in names:
        for figure in MEASURES[name]():
            print(f"{name:10}  {figure}", flush=True)
            if figure.misses_goal:
                exit_status = 1
    return exit_status


if __name__ == "__main__":
    sys.exit(main())
