"""Why a metric has no value, or leaves a label out: the causes that several metrics share."""

from sc_metrics._inputs.errors import UndefinedMetricError
from sc_metrics._inputs.groups import Groups

UNPAIRED = "with one batch, or one cell per batch"


def too_small(least_cells: int) -> str:
    """Describe the labels that a neighbourhood's mixing cannot be judged in."""
    return f"with one batch or under {least_cells} cells"


def all_unpaired(labels: Groups, batches: Groups) -> UndefinedMetricError:
    """Return the error for when every label is `UNPAIRED`."""
    return UndefinedMetricError(
        f"No label in {labels.key!r} has cells from two batches of {batches.key!r}, with two in the same batch."
    )


def all_too_small(labels: Groups, batches: Groups, least_cells: int) -> UndefinedMetricError:
    """Return the error for when every label is `too_small`."""
    return UndefinedMetricError(
        f"No label in {labels.key!r} has {least_cells} cells or more, from two batches of {batches.key!r}."
    )


def one_group_left(groups: Groups) -> UndefinedMetricError:
    """Return the error for when leaving cells out has left nothing to compare."""
    return UndefinedMetricError(f"The cells that can be scored do not form two groups in {groups.key!r}.")
