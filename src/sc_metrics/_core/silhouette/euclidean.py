"""Euclidean silhouettes: which pairs of cells to visit, cut into tasks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sc_metrics._core.arrays import exact_mean, take_scaled, unit_scale
from sc_metrics._core.silhouette.bounds import Shape, could_be_nearest, shape_of
from sc_metrics._core.silhouette.distance_sums import MEMBERS_PER_TILE, Members, add_distances
from sc_metrics._core.silhouette.formula import Between, widths_from_sums
from sc_metrics._core.silhouette.layout import Layout, Part
from sc_metrics._core.tiles import pack_members
from sc_metrics._runtime.tasks import Runner, spans

_MEMBERS_PER_TASK = 2 * MEMBERS_PER_TILE
_QUERIES_PER_TASK = 2048
_PAIRS_PER_TASK = 2**30
_SUMS_PER_TASK = 2**20
_SUMS_PER_PART = 2**24
_STAGE = "Euclidean silhouettes"


@dataclass(frozen=True)
class _Groups:
    """The cells of a layout and the moments of its groups."""

    members: Members
    means: np.ndarray
    spreads: np.ndarray
    shapes: list[Shape | None]


@dataclass(frozen=True)
class _Queries:
    """Positions in one part to find widths for, with their sums within their own group if those are known."""

    part: Part
    positions: np.ndarray
    between: Between
    own_sums: np.ndarray | None


def euclidean_widths(
    points: np.ndarray, layout: Layout, between: Between, runner: Runner, queries: np.ndarray | None, overlapping: bool
) -> Iterator[tuple[slice | np.ndarray, np.ndarray]]:
    """Yield positions in the layout and their widths, for all positions or for the sorted `queries`.

    Among `overlapping` groups few can be ruled out, so it is cheaper to visit every pair once for both of its ends.
    """
    fits = all(part.n_cells * part.n_groups <= _SUMS_PER_PART for part in layout.parts)
    all_pairs = queries is None and fits and (overlapping or between != "nearest")
    groups = runner.share(_describe(points, layout, runner.local(), with_shapes=between == "nearest" and not all_pairs))
    if all_pairs:
        for part, sums in _sums_over_all_pairs(groups, layout.parts, runner):
            own = np.repeat(np.arange(part.n_groups), part.sizes)
            yield part.span, widths_from_sums(sums, part.sizes, own, between)
        return
    own_sums = None
    if queries is None:
        queries, own_sums = np.arange(len(layout.cells)), np.zeros(len(layout.cells))
        alone = [group for part in layout.parts for group in part.each_group()]
        for group, sums in _sums_over_all_pairs(groups, alone, runner):
            own_sums[group.span] = sums[0]
    tasks = [
        _Queries(part, some, between, None if own_sums is None else own_sums[some])
        for part in layout.parts
        for some in _cut_queries(part, queries)
    ]
    yield from zip((task.positions for task in tasks), runner.map(_query_widths, groups, tasks, _STAGE), strict=True)


def _describe(points: np.ndarray, layout: Layout, runner: Runner, *, with_shapes: bool) -> _Groups:
    n_cells, n_groups, n_dims = len(layout.cells), len(layout.starts) - 1, points.shape[1]
    members = Members(np.empty((n_cells, n_dims), points.dtype), np.empty((n_cells, n_dims + 2), np.float32))
    groups = _Groups(members, np.empty((n_groups, n_dims)), np.empty(n_groups), [None] * n_groups)

    def fill(scale: float, some: slice) -> None:
        for group in range(some.start, some.stop):
            span = slice(layout.starts[group], layout.starts[group + 1])
            offsets = take_scaled(points, layout.cells[span], scale, members.points[span])
            groups.means[group] = exact_mean(offsets)
            offsets -= groups.means[group]
            pack_members(offsets, members.packed[span])
            groups.spreads[group] = np.vdot(offsets, offsets) / len(offsets)
            groups.shapes[group] = shape_of(offsets) if with_shapes else None

    list(runner.map(fill, unit_scale(points), spans(0, n_groups, 1 + n_groups * 8192 // n_cells), _STAGE))
    return groups


def _sums_over_all_pairs(groups: _Groups, parts: list[Part], runner: Runner) -> Iterator[tuple[Part, np.ndarray]]:
    """Yield each part with its cells' summed distances to each of its groups (groups x cells)."""
    tasks = [(part, span) for part in parts for span in spans(part.span.start, part.span.stop, _MEMBERS_PER_TASK)]
    for (part, span), (forward, backward) in zip(tasks, runner.map(_stripe, groups, tasks, _STAGE), strict=True):
        offset = span.start - part.span.start
        if not offset:
            sums = np.zeros((part.n_groups, part.n_cells))
        first_group = part.groups_at(np.array(span.start))
        sums[first_group : first_group + len(forward), offset:] += forward
        sums[:, offset : offset + len(backward)] += backward.T
        if span.stop == part.span.stop:
            yield part, sums


def _stripe(groups: _Groups, task: tuple[Part, slice]) -> tuple[np.ndarray, np.ndarray]:
    """Visit the pairs of a span of members with themselves and with all later cells of their part.

    Return the sums from those cells to each group in the span, and from the members to each group of the later cells.
    """
    part, span = task
    cells = np.arange(span.start, part.span.stop)
    cell_groups = part.groups_at(cells)
    first_group, last_group = cell_groups[0], cell_groups[span.stop - span.start - 1]
    forward = np.zeros((last_group - first_group + 1, len(cells)))
    backward = np.zeros((span.stop - span.start, part.n_groups))
    for group in range(first_group, last_group + 1):
        mean = groups.means[part.first_group + group]
        for tile in spans(
            max(span.start, part.starts[group]), min(span.stop, part.starts[group + 1]), MEMBERS_PER_TILE
        ):
            start, stop = tile.start - span.start, tile.stop - span.start
            sums = add_distances(groups.members, tile, mean, cells[start:], cell_groups[start:], backward[start:])
            # Pairs within the tile are visited from both ends, so the members' side has already counted them.
            forward[group - first_group, stop:] += sums[stop - start :]
    return forward, backward


def _cut_queries(part: Part, queries: np.ndarray) -> list[np.ndarray]:
    size = min(_QUERIES_PER_TASK, _SUMS_PER_TASK // part.n_groups, max(256, _PAIRS_PER_TASK // part.n_cells))
    first, last = np.searchsorted(queries, [part.span.start, part.span.stop])
    return [queries[span] for span in spans(first, last, size)]


def _query_widths(groups: _Groups, task: _Queries) -> np.ndarray:
    part, queries, between = task.part, task.positions, task.between
    own = part.groups_at(queries)
    at_own = own, np.arange(len(queries))
    in_part = slice(part.first_group, part.first_group + part.n_groups)
    means = groups.means[in_part]
    if between == "nearest":
        cells = groups.members.points[queries].astype(np.float64)
        wanted = could_be_nearest(cells, own, means, groups.spreads[in_part], groups.shapes[in_part])
    else:
        wanted = np.ones((part.n_groups, len(queries)), bool)
    wanted[at_own] = task.own_sums is None
    sums = np.full(wanted.shape, np.inf)
    for group in np.flatnonzero(wanted.any(axis=1)):
        some, span = queries[wanted[group]], slice(part.starts[group], part.starts[group + 1])
        unused = np.zeros((span.stop - span.start, 1))
        sums[group, wanted[group]] = add_distances(groups.members, span, means[group], some, 0 * some, unused)
    if task.own_sums is not None:
        sums[at_own] = task.own_sums
    return widths_from_sums(sums, part.sizes, own, between)
