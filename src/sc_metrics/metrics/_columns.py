"""The columns of `obs` that metrics look for under their conventional names."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sc_metrics._inputs.errors import UndefinedMetricError

if TYPE_CHECKING:
    from sc_metrics.metrics._workspace import Workspace

# Alternatives, the preferred one first.
CELL_CYCLE = (("S_score", "G2M_score"), ("phase",))
PSEUDOTIME = (("dpt_pseudotime",), ("pseudotime",))


def conventional_columns(work: "Workspace", alternatives: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """Return the first set of columns that the data have."""
    for keys in alternatives:
        if set(keys) <= set(work.annotated().obs.columns):
            return keys
    wanted = ", or ".join(" and ".join(map(repr, keys)) for keys in alternatives)
    raise UndefinedMetricError(f"This metric needs {wanted}, in obs.")
