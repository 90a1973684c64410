"""One list of the cross list. Its nodes are rows of an array, and its links are row numbers.

Invariant: following `next` from the head, node 0, meets every linked node in order and ends at the
tail; `previous` is its mirror; `node_of[tag]` is the node with that tag, or 0 if there is none.

The list is *packed* when its order is also the order of the array, as after `sort` or `sweep`.
Every STRIDE-th node is then copied as a *landmark*, and an insertion starts with a binary search of
those. Later edits only relink and append, so the landmarks stay near the right place. The steps
that their drift costs add up in `extra_steps`, until sorting again is cheaper.
"""

import numpy as np

from shard.aoi.containers.arrays import Floats, Ids, Records, Slots, aligned, extended
from shard.aoi.indexes.cross_list.links import (
    STRIDE,
    LinkedList,
    copy_landmarks,
    insert,
    shift,
    unlink,
    unlink_all,
)
from shard.aoi.indexes.cross_list.nodes import (
    END,
    HIGH,
    LAST_LAYER,
    LOW,
    NODE,
    POINT,
    follows,
    key_of,
    list_order,
    overwrite,
    record_pass,
    set_key_and_span,
)
from shard.aoi.indexes.cross_list.rekey import COLUMNS_SIZE, rekey
from shard.aoi.visibility.geometry import LIMIT, pick
from shard.compiled import in_place, inlined

GAVE_UP = -1
PASSES_PER_SORT = 40  # passes that take about as long as sorting does, for each node


def node_capacity(capacity: int) -> int:
    """Room for the nodes of `capacity` watchers, and for some that are appended."""
    return 3 * capacity + capacity // 8 + 4 * STRIDE


class Axis:
    def __init__(self, axis: int) -> None:
        self.axis = axis
        self.links = LinkedList(aligned(2, NODE), aligned(4, np.uint32), aligned(1, NODE))
        self.links.nodes["key"], self.links.nodes["tag"] = (-np.inf, np.inf), END
        self.links.nodes["layer"] = 0, LAST_LAYER
        self.spacing: float  # the usual distance from one node to the next
        self.packed: int  # nodes when it was last packed, with the head and the tail
        self.used: int  # those, and the nodes appended since
        self.extra_steps: int
        self.edited: bool  # since it was last packed
        self._columns = np.zeros(COLUMNS_SIZE)
        self._misplaced: Slots = np.empty(0, np.uint32)  # scratch
        self._pack(2)

    def grow(self, capacity: int) -> None:
        nodes, node_of, landmarks = self.links
        length = node_capacity(capacity)
        self._misplaced = np.empty(length, np.uint32)
        self.links = LinkedList(
            extended(nodes, length),
            extended(node_of, 4 * capacity),
            extended(landmarks, length // STRIDE + 1),
        )

    def sort(self, rows: Records, present: Slots) -> None:
        """Build the list from nothing."""
        watchers = present[rows["reach"][present] >= 0]
        kinds = [watchers << 2 | LOW, present << 2 | POINT, watchers << 2 | HIGH]
        tags = np.concatenate(kinds, dtype=np.uint32)
        keys = np.empty(len(tags))
        _fill_keys(rows, tags, self.axis, keys)
        tags = tags[list_order(keys, tags, rows["layer"][tags >> 2])]
        self.links.node_of.fill(0)
        _fill_nodes(rows, tags, self.axis, self.links.nodes)
        self._pack(len(tags) + 2)

    def sweep(
        self,
        rows: Records,
        changed: Slots,
        spare: Records,
        crossings: Slots,
        count: int,
        budget: int,
    ) -> tuple[int, Records]:
        """Move every node to its entity's coordinate and pack the list, using `spare` as scratch.

        Returns the new count of crossings and the array that is now spare. Once more than `budget`
        points have passed sentinels the count may be GAVE_UP, and then the list must be sorted.
        """
        (nodes, node_of, landmarks), length = self.links, self.packed
        if self.edited:
            rekey(rows, nodes, node_of, self.axis, changed, self._columns)
            length = _copy_in_order(nodes, spare)
            nodes, spare = spare, nodes
            count, in_order = _restore_order(nodes, length, self._misplaced, crossings, count)
        else:
            count, in_order, spacing = _sweep_packed(
                rows, changed, self.axis, nodes, node_of, landmarks, length, self._columns,
                self._misplaced, crossings, count,
            )  # fmt: skip
            if in_order:
                self.spacing = spacing
                return count, spare
        if not in_order:
            inner = nodes[1 : length - 1]
            order = list_order(inner["key"].copy(), inner["tag"].copy(), inner["layer"])
            count = _reorder(nodes, order, spare, crossings, count, budget)
            nodes, spare = spare, nodes
        if nodes is not self.links.nodes:
            self.links = LinkedList(nodes, node_of, landmarks)
        if count != GAVE_UP:
            self._pack(length)
        return count, spare

    def shift(
        self, rows: Records, changed: Slots, crossings: Slots, count: int
    ) -> tuple[int, bool]:
        """Relink only the nodes of `changed`, each past the nodes in its way.

        Returns the new count of crossings, and False if it stopped because a sweep would be faster.
        """
        self.edited = True
        return shift(rows, self.links, self.axis, changed, crossings, count, 8 * self.used)

    def unlink(self, slots: Slots) -> None:
        self.edited = True
        unlink_all(self.links, slots)

    def insert(self, rows: Records, slots: Slots) -> bool:
        """Link in the nodes of these entities. False if the list must be sorted instead."""
        if self.used + 3 * len(slots) > len(self.links.nodes):
            return False
        self.edited = True
        budget = 8 * len(self.links.nodes) - self.extra_steps
        self.used, steps = insert(
            rows, self.links, self.axis, slots, self.packed, self.used, budget
        )
        self.extra_steps += steps
        return steps <= budget

    def _pack(self, length: int) -> None:
        self.spacing = _pack(*self.links, length)
        self.packed = self.used = length
        self.extra_steps, self.edited = 0, False


@in_place
def _fill_keys(rows: Records, tags: Slots, axis: int, keys: Floats) -> None:
    for i in range(len(tags)):
        keys[i] = key_of(rows[tags[i] >> 2], tags[i] & 3, axis)


@inlined
def _write_ends(nodes: Records, tail: int) -> None:
    nodes[0].layer, nodes[0].key, nodes[0].tag = 0, -np.inf, END
    nodes[tail].layer, nodes[tail].key, nodes[tail].tag = LAST_LAYER, np.inf, END


@in_place
def _fill_nodes(rows: Records, tags: Slots, axis: int, nodes: Records) -> None:
    for i in range(len(tags)):
        nodes[i + 1].tag, nodes[i + 1].layer = tags[i], rows[tags[i] >> 2].layer
        set_key_and_span(nodes[i + 1], rows[tags[i] >> 2], tags[i] & 3, axis)
    _write_ends(nodes, len(tags) + 1)


@in_place
def _pack(nodes: Records, node_of: Slots, landmarks: Records, length: int) -> float:
    """Link the first `length` nodes in array order. Returns their usual spacing."""
    for at in range(length):
        nodes[at].previous, nodes[at].next = at - 1, at + 1
    return _index_nodes(nodes, node_of, landmarks, length)


@inlined
def _index_nodes(nodes: Records, node_of: Slots, landmarks: Records, length: int) -> float:
    """Fill `node_of` and the landmarks of a packed list. Returns its usual spacing."""
    for at in range(length):
        node_of[nodes[at].tag] = at
    copy_landmarks(nodes, landmarks, length)
    return _spacing(landmarks, (length - 1) // STRIDE)


@inlined
def _spacing(landmarks: Records, count: int) -> float:
    """The mean gap between the nodes of a layer, in the middle half of the list."""
    total, gaps = 0.0, 0
    for i in range(count // 4 + 1, 3 * count // 4):
        gap = landmarks[i + 1].key - landmarks[i].key
        if landmarks[i + 1].layer == landmarks[i].layer and gap < LIMIT:
            total += gap
            gaps += STRIDE
    return total / gaps if gaps else np.inf


@in_place
def _copy_in_order(nodes: Records, copy: Records) -> int:
    """Copy the list in the order of its links, and return its length."""
    length, at = 1, nodes[0].next
    while nodes[at].tag != END:
        copy[np.uint64(length)] = nodes[at]
        length += 1
        at = nodes[at].next
    _write_ends(copy, length)
    return length + 1


@inlined
def _list_misplaced(nodes: Records, length: int, misplaced: Slots) -> int:
    """List the nodes whose key is not above all before it in their layer. Returns their count."""
    count, at = 0, 1
    while at < length - 1:
        layer, highest = nodes[at].layer, -np.inf
        while at < length - 1 and nodes[np.uint64(at)].layer == layer:
            key = nodes[np.uint64(at)].key
            misplaced[np.uint64(count)] = at
            count += key <= highest  # a branch here could not be predicted
            highest = pick(key > highest, key, highest)
            at += 1
    return count


@in_place
def _restore_order(
    nodes: Records, length: int, misplaced: Slots, crossings: Slots, count: int
) -> tuple[int, bool]:
    """An insertion sort that lists crossings. Two nodes pass only if their order has changed.

    It moves the contents of the nodes, so the links stay valid. Returns the count of crossings, and
    False if it stopped because a full sort would be faster.
    """
    passes, one = 0, np.uint64(1)
    for i in range(_list_misplaced(nodes, length, misplaced)):
        start = np.int64(misplaced[i])
        at, node = np.uint64(start), nodes[misplaced[i]]
        layer, key, tag, low, high = node.layer, node.key, node.tag, node.low, node.high
        while follows(nodes[at - one], layer, key, tag):
            passed = nodes[at - one]
            count = record_pass(passed, tag, low, high, crossings, count)
            overwrite(nodes[at], passed.key, passed.tag, passed.low, passed.high)
            at -= one
        overwrite(nodes[at], key, tag, low, high)
        passes += start - np.int64(at)  # type: ignore[assignment]
        if passes > 4 * length + PASSES_PER_SORT * start:
            return count, False
    return count, True


@in_place
def _sweep_packed(
    rows: Records, changed: Slots, axis: int, nodes: Records, node_of: Slots, landmarks: Records,
    length: int, columns: Floats, misplaced: Slots, crossings: Slots, count: int,
) -> tuple[int, bool, float]:  # fmt: skip
    """Sweep a packed list in one call, since in a small space calls take much of an update."""
    rekey(rows, nodes, node_of, axis, changed, columns)
    count, in_order = _restore_order(nodes, length, misplaced, crossings, count)
    return count, in_order, _index_nodes(nodes, node_of, landmarks, length) if in_order else 0.0


@in_place
def _reorder(
    nodes: Records, order: Ids, ordered: Records, crossings: Slots, count: int, budget: int
) -> int:
    """Copy nodes 1, 2, ... into `ordered` as `order` says, and list the crossings this implies.

    Points and sentinels wait in two queues, in their old order. A node that leaves its queue passes
    those in the other queue that were ahead of it. Passes within one queue cost nothing.
    """
    tail = len(order) + 1
    last_sentinel = 0  # the head starts the queue of sentinels, and the tail that of points
    last_point = tail
    for at in range(1, tail):
        is_point = nodes[at].tag & POINT
        previous = last_point if is_point else last_sentinel
        nodes[previous].next, nodes[at].previous = at, previous
        last_point, last_sentinel = (at, last_sentinel) if is_point else (last_point, at)
    nodes[last_point].next = nodes[last_sentinel].next = tail
    for i in range(len(order)):
        at = order[i] + 1
        node = nodes[at]
        overwrite(ordered[i + 1], node.key, node.tag, node.low, node.high)
        ordered[i + 1].layer = node.layer
        unlink(nodes, at)
        ahead = nodes[0 if node.tag & POINT else tail].next
        while ahead < at:
            count = record_pass(nodes[ahead], node.tag, node.low, node.high, crossings, count)
            ahead = nodes[ahead].next
            budget -= 1
        if budget < 0:
            return GAVE_UP
    _write_ends(ordered, tail)
    return count
