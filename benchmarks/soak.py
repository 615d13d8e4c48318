"""A long soak: `python benchmarks/soak.py [SEED [ROUND_COUNT]]`. A round sends about 400 deliveries."""

import sys

from tests.soak.runner import run_soak


def main(seed: int = 2, round_count: int = 100) -> None:
    result = run_soak(seed, round_count)
    print(f"{result.delivery_count:,} deliveries sent and {result.dropped_count:,} dropped")
    print(f"work in flight resumed within {result.max_recovery_seconds:.0f} s of a kill")
    print(*result.violations or ["nothing was lost, duplicated or stale"], sep="\n")
    sys.exit(bool(result.violations))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
