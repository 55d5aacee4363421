"""One violated check of each kind: its models, and its options as the library takes them."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"

CASES = {
    "controller": ([EXAMPLES / "controller_fails.m"], {}),
    "smv": ([EXAMPLES / "smv/crossing.smv"], {}),
    "hardware": ([EXAMPLES / "hardware/timer.aag"], {}),
    "hyper": ([EXAMPLES / "hyper/checker_leaky.smv"], {"spec": EXAMPLES / "hyper/determinism.hq"}),
    "automata": (
        [EXAMPLES / "automata/controller.fsm", EXAMPLES / "automata/valve.fsm"],
        {"properties": ["diagnosability"], "fault": ["leak"]},
    ),
    "hybrid": ([EXAMPLES / "hybrid/robot_fails.kyx"], {}),
    "stochastic": ([EXAMPLES / "tmr.sm"], {"properties": ["P<=0.1 [ up U<=120 down ]"]}),
}
