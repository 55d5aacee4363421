"""Run every benchmark, or those named: `python -m benchmarks smv des`."""

import importlib
import sys

MODULES = {
    "controllers": "controller.checks",
    "certificates": "controller.certificates",
    "clamps": "controller.clamps",
    "controller_files": "controller.files",
    "controller_code": "controller.code",
    "tuning": "controller.tuning",
    "firmware": "controller.firmware",
    "smv": "smv.nusmv",
    "hyper": "hyper",
    "des": "des",
    "hybrid": "hybrid.commands",
    "stochastic": "stochastic",
    "product": "product",
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(MODULES):
        sys.exit(f"no benchmark is named {', '.join(sorted(unknown))}; choose from {', '.join(MODULES)}")
    for name in sys.argv[1:] or MODULES:
        importlib.import_module(f"benchmarks.{MODULES[name]}").main()
