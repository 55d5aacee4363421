import pytest


@pytest.fixture(autouse=True)
def brief_simulation(monkeypatch):
    """These tests are about the solver, and many of their claims have no counterexample to find."""
    monkeypatch.setattr("bmc.hybrid.proof.unrolling._SECONDS_TO_SIMULATE", 0.02)
    monkeypatch.setattr("bmc.hybrid.proof.unrolling._SECONDS_TO_SIMULATE_LAST", 0.02)
