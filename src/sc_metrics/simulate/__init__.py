"""Single-cell counts whose truth is known: the Splat model, nested batches and the BRAS paper's scenarios."""

from sc_metrics.simulate._estimate import estimate
from sc_metrics.simulate._parameters import Level
from sc_metrics.simulate._scenario import SCENARIOS, scenario
from sc_metrics.simulate._splat import splat

__all__ = ["SCENARIOS", "Level", "estimate", "scenario", "splat"]
