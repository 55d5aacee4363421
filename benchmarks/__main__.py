"""Run every benchmark, or those named: `python -m benchmarks smv des`."""

import importlib
import sys

NAMES = (
    "controllers",
    "clamps",
    "controller_files",
    "controller_code",
    "tuning",
    "firmware",
    "smv",
    "hyper",
    "des",
    "hybrid",
    "stochastic",
    "product",
)

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"no benchmark is named {', '.join(sorted(unknown))}; choose from {', '.join(NAMES)}")
    for name in sys.argv[1:] or NAMES:
        importlib.import_module(f"benchmarks.{name}").main()
