"""scib's kBET, whose neighbours come from random walks on a graph (Luecken et al. 2022)."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from sc_metrics._core import kbet
from sc_metrics._core.components import components
from sc_metrics._runtime.jit import kernel
from sc_metrics._runtime.tasks import Runner, spans

MOST_STEPS = 25
_LEAST_STEPS = 3
_CELLS_PER_PRODUCT = 2048
# Walks from nearby cells cross the same edges, so a bundle of them shares each visit and fills the SIMD lanes.
_WALKS_PER_BUNDLE = 64


def walk_rejections(graph: sparse.csr_array, batches: np.ndarray, alpha: float, runner: Runner) -> tuple[int, int]:
    """Return how many of a label's cells fail scib's kBET, and how many of those have no neighbourhood to test.

    `graph` is the label's own, and `batches` are codes without gaps. All cells count towards the expected shares.
    """
    n_cells, n_batches = len(batches), int(batches.max()) + 1
    size = kbet.neighborhood_size(n_cells, n_batches)
    cells = kbet.cells_to_test(graph, size)
    tested = graph if len(cells) == n_cells else graph[cells][:, cells]
    neighbors = walk_neighbors(tested, size, runner) if len(cells) else None
    if neighbors is None:
        return n_cells, n_cells
    # The cell itself takes the place of its weakest neighbour.
    statistics = kbet.chi_square(cells, cells[neighbors[:, :-1]], batches, kbet.batch_shares(batches))
    return n_cells - int(kbet.accepted(statistics, n_batches, alpha).sum()), n_cells - len(cells)


def steps_to_reach(graph: sparse.csr_array, cells: np.ndarray, n_reached: int, most_steps: int) -> int | None:
    """Return the fewest steps within which each of `cells` can end on `n_reached` cells, or None if over the limit."""
    edges, needed = graph.astype(bool), 1
    for span in spans(0, len(cells), _CELLS_PER_PRODUCT):
        reached, n_steps = edges[cells[span]], 1
        while (reached := reached[np.diff(reached.indptr) < n_reached]).shape[0]:
            if n_steps >= most_steps:
                return None
            reached, n_steps = reached + reached @ edges, n_steps + 1
        needed = max(needed, n_steps)
    return needed


def steps_to_widen(graph: sparse.csr_array, n_reached: int, most_steps: int = MOST_STEPS) -> int | None:
    """Return `steps_to_reach` for the cells whose component is large enough."""
    component_of = components(graph)
    large = np.flatnonzero(np.bincount(component_of)[component_of] >= n_reached)
    return steps_to_reach(graph, large, n_reached, most_steps)


def widen(graph: sparse.csr_array, n_steps: int, cells: np.ndarray) -> sparse.csr_array:
    """Return T + T^2 + ... among `cells`, without the diagonal. T is the graph over its largest row sum."""
    step = graph / (graph.sum(axis=1).max() or 1)
    blocks = []
    for span in spans(0, len(cells), _CELLS_PER_PRODUCT):
        total = power = step[cells[span]]
        for _ in range(n_steps - 1):
            power = power @ step
            total = total + power
        blocks.append(total[:, cells])
    widened = sparse.vstack(blocks, format="csr")
    return widened - sparse.diags_array(widened.diagonal())


def walk_neighbors(
    graph: sparse.csr_array, n_neighbors: int, runner: Runner, most_steps: int = MOST_STEPS
) -> np.ndarray | None:
    """Return the other cells that a walk from each cell visits most often, in that order: by P + P^2 + P^3 + ...

    P is the symmetric `graph` with rows scaled to sum 1. Walks take three steps, or as many as every cell needs to
    reach `n_neighbors` others. The result is None if `most_steps` are too few for that.
    """
    n_cells = graph.shape[0]
    n_steps = steps_to_reach(graph, np.arange(n_cells), n_neighbors + 1, most_steps)
    if n_steps is None:
        return None
    order = csgraph.reverse_cuthill_mckee(graph, symmetric_mode=True)
    nearby = graph[order][:, order].astype(np.float64)
    chances = nearby.data / np.repeat(nearby.sum(axis=1), np.diff(nearby.indptr))
    edges = nearby.indptr.astype(np.int64), nearby.indices.astype(np.uint32), chances
    bundles = spans(0, n_cells, _WALKS_PER_BUNDLE)
    found = runner.map(_most_visited, (edges, max(n_steps, _LEAST_STEPS), n_neighbors), bundles, "random walks")
    return order[np.vstack(list(found))][np.argsort(order)]


def _most_visited(shared: tuple[tuple[np.ndarray, ...], int, int], bundle: slice) -> np.ndarray:
    (starts, targets, chances), n_steps, n_neighbors = shared
    n_cells, n_walks = len(starts) - 1, bundle.stop - bundle.start
    # Only cells that were reached get a slot, which is their row in the tables of cells x walks.
    cells, slots = np.empty(n_cells, np.int64), np.full(n_cells, -1, np.int32)
    cells[:n_walks], slots[bundle] = np.arange(bundle.start, bundle.stop), np.arange(n_walks)
    here, visits = np.eye(n_walks), np.zeros((0, n_walks))
    for _ in range(n_steps):
        there = np.zeros((_add_slots(starts, targets, cells, slots, len(here)), n_walks))
        _step(starts, targets, chances, cells, slots, here, there)
        here, before, visits = there, visits, there.copy()
        visits[: len(before)] += before
    np.fill_diagonal(visits, -1)
    # Row order must not decide ties, since files are often sorted by batch.
    shuffled = np.random.default_rng(bundle.start).permutation(len(visits))
    ranks = np.negative(visits[shuffled].T, order="C")
    best = np.argpartition(ranks, n_neighbors - 1, axis=1)[:, :n_neighbors]
    best = np.take_along_axis(best, np.argsort(np.take_along_axis(ranks, best, axis=1), axis=1), axis=1)
    return cells[shuffled[best]]


@kernel
def _add_slots(starts: np.ndarray, targets: np.ndarray, cells: np.ndarray, slots: np.ndarray, n_slots: int) -> int:
    """Give a slot to each cell that is one step from those that have one, and return the new number of slots."""
    for slot in range(n_slots):
        for edge in range(starts[cells[slot]], starts[cells[slot] + 1]):
            if slots[targets[edge]] < 0:
                cells[n_slots], slots[targets[edge]] = targets[edge], n_slots
                n_slots += 1
    return n_slots


@kernel
def _step(
    starts: np.ndarray,
    targets: np.ndarray,
    chances: np.ndarray,
    cells: np.ndarray,
    slots: np.ndarray,
    here: np.ndarray,
    there: np.ndarray,
) -> None:
    for slot in range(len(here)):
        for edge in range(starts[cells[slot]], starts[cells[slot] + 1]):
            target, chance = slots[targets[edge]], chances[edge]
            for walk in range(here.shape[1]):
                there[target, walk] += chance * here[slot, walk]
