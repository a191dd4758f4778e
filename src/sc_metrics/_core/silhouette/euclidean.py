"""Euclidean silhouettes: which pairs of cells to visit, cut into tasks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sc_metrics._core.arrays import unit_scale
from sc_metrics._core.runs import Runs, gather_runs
from sc_metrics._core.silhouette.bounds import Shape, could_be_nearest, shapes_of
from sc_metrics._core.silhouette.distance_sums import MEMBERS_PER_TILE, sums_from_stripe, sums_to_groups
from sc_metrics._core.silhouette.formula import Between, widths_from_sums
from sc_metrics._core.silhouette.layout import Layout, Part
from sc_metrics._runtime.tasks import Runner, spans

_MEMBERS_PER_TASK = 4 * MEMBERS_PER_TILE
_QUERIES_PER_TASK = 2048
_PAIRS_PER_TASK = 2**30
_SUMS_PER_TASK = 2**20
_SUMS_PER_PART = 2**24
_PRODUCTS_WORTH_A_THREAD = 2**23
_STAGE = "Euclidean silhouettes"


@dataclass(frozen=True)
class _Groups:
    """The cells of a layout and, if groups are to be ruled out, their shapes."""

    runs: Runs
    shapes: list[Shape | None] | None


@dataclass(frozen=True)
class _Queries:
    """Positions in one part to find widths for, with their sums within their own group, or NaN if unknown."""

    part: Part
    positions: np.ndarray
    between: Between
    own_sums: np.ndarray


def euclidean_widths(
    points: np.ndarray, layout: Layout, between: Between, runner: Runner, queries: np.ndarray | None, overlapping: bool
) -> Iterator[tuple[slice | np.ndarray, np.ndarray]]:
    """Yield positions in the layout and their widths, for all positions or for the sorted `queries`.

    Among `overlapping` groups few can be ruled out, so it is cheaper to visit every pair once for both of its ends.
    """
    fits = all(part.n_cells * part.n_groups <= _SUMS_PER_PART for part in layout.parts)
    rule_out = between == "nearest" and not overlapping
    runs = gather_runs(points, unit_scale(points), layout.cells, layout.starts, runner)
    n_products = np.mean([part.n_cells**2 for part in layout.parts]) * runs.points.shape[1]
    runner = runner.threaded_if(n_products > _PRODUCTS_WORTH_A_THREAD)
    groups = runner.share(_Groups(runs, shapes_of(runs, runner) if rule_out else None))
    if queries is None and fits and not rule_out:
        for part, sums in _sums_over_all_pairs(groups, layout.parts, runner):
            own = np.repeat(np.arange(part.n_groups), part.sizes)
            yield part.span, widths_from_sums(sums, part.sizes, own, between)
        return
    own_sums = np.full(len(layout.cells), np.nan)
    if queries is None:
        queries = np.arange(len(layout.cells))
        # Only in a group of several tiles can a pair serve both of its ends.
        large = [group for part in layout.parts for group in part.each_group() if group.n_cells > 2 * MEMBERS_PER_TILE]
        for group, sums in _sums_over_all_pairs(groups, large, runner):
            own_sums[group.span] = sums[0]
    tasks = [
        _Queries(part, some, between, own_sums[some]) for part in layout.parts for some in _cut_queries(part, queries)
    ]
    yield from zip((task.positions for task in tasks), runner.map(_query_widths, groups, tasks, _STAGE), strict=True)


def _sums_over_all_pairs(groups: _Groups, parts: list[Part], runner: Runner) -> Iterator[tuple[Part, np.ndarray]]:
    """Yield each part with its cells' summed distances to each of its groups (groups x cells)."""
    tasks = [(part, span) for part in parts for span in spans(part.span.start, part.span.stop, _MEMBERS_PER_TASK)]
    for (part, span), (forward, backward) in zip(tasks, runner.map(_stripe, groups, tasks, _STAGE), strict=True):
        offset = span.start - part.span.start
        if not offset:
            sums = np.zeros((part.n_groups, part.n_cells))
        first_group = part.groups_at(np.array(span.start))
        sums[first_group : first_group + len(forward), offset:] += forward
        sums[first_group:, offset : offset + backward.shape[1]] += backward
        if span.stop == part.span.stop:
            yield part, sums


def _stripe(groups: _Groups, task: tuple[Part, slice]) -> tuple[np.ndarray, np.ndarray]:
    part, span = task
    return sums_from_stripe(groups.runs, span, part.first_group + part.groups_at(np.arange(span.start, part.span.stop)))


def _cut_queries(part: Part, queries: np.ndarray) -> list[np.ndarray]:
    size = min(_QUERIES_PER_TASK, _SUMS_PER_TASK // part.n_groups, max(256, _PAIRS_PER_TASK // part.n_cells))
    first, last = np.searchsorted(queries, [part.span.start, part.span.stop])
    return [queries[span] for span in spans(first, last, size)]


def _query_widths(groups: _Groups, task: _Queries) -> np.ndarray:
    part, queries, between = task.part, task.positions, task.between
    own = part.groups_at(queries)
    at_own = own, np.arange(len(queries))
    if groups.shapes is not None:
        in_part = slice(part.first_group, part.first_group + part.n_groups)
        wanted = could_be_nearest(groups.runs, queries, own, in_part, groups.shapes[in_part])
    else:
        wanted = np.ones((part.n_groups, len(queries)), bool)
    wanted[at_own] = unknown = np.isnan(task.own_sums)
    sums = sums_to_groups(groups.runs, part.first_group, queries, wanted)
    sums[at_own] = np.where(unknown, sums[at_own], task.own_sums)
    return widths_from_sums(sums, part.sizes, own, between)
