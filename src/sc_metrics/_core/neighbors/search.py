"""Searching for neighbours, a block of cells at a time, so that all lists need never be held at once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, Literal

import numpy as np

from sc_metrics._core.arrays import cells_by_code, unit_rows, unit_scale
from sc_metrics._core.neighbors.blocks import cut_into_blocks
from sc_metrics._core.neighbors.exact import search_blocks
from sc_metrics._core.neighbors.index import Index, build_index
from sc_metrics._core.neighbors.lists import Neighbors, Summary
from sc_metrics._runtime.tasks import Runner

SearchMetric = Literal["euclidean", "cosine"]

# Below this size the exact search ends before an approximate index is built.
_SMALLEST_APPROXIMATE = 4096


@dataclass(frozen=True)
class Search:
    """How to search. Lists are shorter than `n_neighbors` where there are not that many other cells."""

    n_neighbors: int
    metric: SearchMetric = "euclidean"
    approximate: bool = False


def nearest_neighbors(points: np.ndarray, search: Search, runner: Runner) -> Neighbors:
    """Return the neighbours of every cell."""
    blocks = map_neighbors(_keep, points, search, runner)
    return Neighbors.collect(blocks, len(points), min(search.n_neighbors, len(points) - 1))


def map_neighbors(
    summarize: Callable[[np.ndarray, Neighbors], Summary],
    points: np.ndarray,
    search: Search,
    runner: Runner,
    *,
    parts: np.ndarray | None = None,
    queries: np.ndarray | None = None,
) -> Iterator[tuple[np.ndarray, Summary]]:
    """Yield blocks of cells, each with `summarize(cells, their neighbours)`.

    With `parts`, a cell's neighbours are those with its own code; cells coded -1 or alone in their part are skipped.
    With the mask `queries`, only those cells get lists, but all cells can be in them.
    """
    queries = np.ones(len(points), bool) if queries is None else queries
    members = [np.arange(len(points))] if parts is None else cells_by_code(parts)
    members = [cells for cells in members if len(cells) > 1 and queries[cells].any()]
    if search.approximate:
        for cells in runner.progress.track(members, len(members), "approximate neighbours"):
            if len(cells) >= _SMALLEST_APPROXIMATE:
                indices, distances = _approximate(points[cells], search)
                asked = queries[cells]
                lists = Neighbors(np.append(cells, -1)[indices[asked]].astype(np.int32), distances[asked])
                yield cells[asked], summarize(cells[asked], lists)
        members = [cells for cells in members if len(cells) < _SMALLEST_APPROXIMATE]
    if members:
        yield from _map_exact(summarize, points, search, runner, members, queries)


@dataclass(frozen=True)
class _ExactSearch(Generic[Summary]):
    index: Index
    scale: float
    search: Search
    summarize: Callable[[np.ndarray, Neighbors], Summary]


def _map_exact(
    summarize: Callable[[np.ndarray, Neighbors], Summary],
    points: np.ndarray,
    search: Search,
    runner: Runner,
    members: list[np.ndarray],
    queries: np.ndarray,
) -> Iterator[tuple[np.ndarray, Summary]]:
    points = unit_rows(points) if search.metric == "cosine" else points
    scale = unit_scale(points)
    blocks = cut_into_blocks(points, members, scale, runner.local())
    index = build_index(points, [block for part in blocks for block in part], scale, runner.local())
    query_blocks = blocks
    if not queries[index.cells].all():  # scattered queries get blocks of their own, to keep the products large
        query_blocks = cut_into_blocks(points, [cells[queries[cells]] for cells in members], scale, runner.local())
    positions = np.empty(len(points), np.int64)
    positions[index.cells] = np.arange(len(index.cells))
    ends = np.cumsum([0, *map(len, blocks)])
    tasks = [
        (slice(ends[part], ends[part + 1]), positions[cells])
        for part in range(len(blocks))
        for cells in query_blocks[part]
    ]
    summaries = runner.map(_search_block, _ExactSearch(index, scale, search, summarize), tasks, "neighbours")
    return zip((index.cells[some] for _, some in tasks), summaries, strict=True)


def _search_block(job: _ExactSearch[Summary], task: tuple[slice, np.ndarray]) -> Summary:
    blocks, queries = task
    n_others = int(job.index.runs.starts[blocks.stop] - job.index.runs.starts[blocks.start]) - 1
    indices, squares = search_blocks(job.index, blocks, queries, min(job.search.n_neighbors, n_others))
    # Between unit vectors, the cosine distance is half the squared Euclidean one.
    distances = squares / (2 * job.scale**2) if job.search.metric == "cosine" else np.sqrt(squares) / job.scale
    return job.summarize(job.index.cells[queries], Neighbors(indices, distances))


def _approximate(points: np.ndarray, search: Search) -> Neighbors:
    from pynndescent import NNDescent

    # pynndescent works in single precision and breaks ties by row, so it gets centred, scaled and shuffled points.
    order = np.random.default_rng(0).permutation(len(points))
    points = unit_rows(points[order]) if search.metric == "cosine" else points[order].astype(np.float64)
    points -= points.mean(axis=0)
    scale = unit_scale(points)
    # Its result depends on the number of threads, so it gets one.
    graph = NNDescent(points * scale, n_neighbors=search.n_neighbors + 1, random_state=0, n_jobs=1).neighbor_graph
    indices, distances = Neighbors.without_self(graph[0], graph[1], search.n_neighbors)
    distances /= scale
    back = np.argsort(order)
    distances = distances**2 / 2 if search.metric == "cosine" else distances
    return Neighbors(np.append(order, -1)[indices[back]], distances[back])


def _keep(cells: np.ndarray, neighbors: Neighbors) -> Neighbors:
    return neighbors
