"""One doubly linked list of the cross list, held as index links in an array.

Invariant: following `next` from the head, node 0, meets every linked node in order and ends at the
tail; `previous` is its mirror; `places[tag]` is the node with that tag, or 0 if there is none.

Many nodes move in one `sweep` over the array, and a few by `shift`, which follows the links.

The list is *laid* when its order is also the order of the array, as after `sort` or `sweep`. Every
STRIDE-th node is then copied as a landmark. Later edits only relink and append, so the landmarks go
on pointing near the right place, and the steps that their drift costs are counted as `debt`.
"""

import numpy as np

from shard.aoi.containers.memory import Floats, Ids, Records, Slots, aligned, extended
from shard.aoi.indexes.cross_list.links import (
    STRIDE,
    ListLinks,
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
    describe,
    follows,
    key_of,
    list_order,
    note_pass,
    overwrite,
)
from shard.aoi.indexes.cross_list.rekey import new_columns, rekey
from shard.aoi.visibility.geometry import LIMIT, pick
from shard.compiled import in_place, inlined

GAVE_UP = -1
PASSES_PER_SORT = 40  # passes that take about as long as sorting does, for each node


def node_room(capacity: int) -> int:
    """Room for the nodes of `capacity` watchers, and for some that are appended."""
    return 3 * capacity + capacity // 8 + 4 * STRIDE


class Axis:
    def __init__(self, axis: int) -> None:
        self.axis = axis
        self.links = ListLinks(aligned(2, NODE), aligned(4, np.uint32), aligned(1, NODE))
        self.links.nodes["key"], self.links.nodes["tag"] = (-np.inf, np.inf), END
        self.links.nodes["layer"] = 0, LAST_LAYER
        self.spacing: float  # the usual distance from one node to the next
        self.laid: int  # nodes, the head and the tail among them
        self.used: int  # those and the ones appended since
        self.debt: int
        self.edited: bool  # since it was laid
        self._columns = new_columns()
        self._stragglers: Slots = np.empty(0, np.uint32)  # scratch
        self._lay(2)

    def grow(self, capacity: int) -> None:
        nodes, places, landmarks = self.links
        length = node_room(capacity)
        self._stragglers = np.empty(length, np.uint32)
        self.links = ListLinks(
            extended(nodes, length),
            extended(places, 4 * capacity),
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
        self.links.places.fill(0)
        _fill_nodes(rows, tags, self.axis, self.links.nodes)
        self._lay(len(tags) + 2)

    def sweep(
        self,
        rows: Records,
        changed: Slots,
        spare: Records,
        suspects: Slots,
        count: int,
        budget: int,
    ) -> tuple[int, Records]:
        """Move every node to its entity's place and lay the list, with the help of `spare`.

        Returns the new count of suspects and the array that is now spare. Once more than `budget`
        points have passed sentinels the count may be GAVE_UP, and then the list must be sorted.
        """
        (nodes, places, landmarks), length = self.links, self.laid
        if self.edited:
            rekey(rows, nodes, places, self.axis, changed, self._columns)
            length = _copy_in_order(nodes, spare)
            nodes, spare = spare, nodes
            count, in_order = _restore_order(nodes, length, self._stragglers, suspects, count)
        else:
            count, in_order, spacing = _sweep_laid(
                rows, changed, self.axis, nodes, places, landmarks, length, self._columns,
                self._stragglers, suspects, count,
            )  # fmt: skip
            if in_order:
                self.spacing = spacing
                return count, spare
        if not in_order:
            inner = nodes[1 : length - 1]
            order = list_order(inner["key"].copy(), inner["tag"].copy(), inner["layer"])
            count = _reorder(nodes, order, spare, suspects, count, budget)
            nodes, spare = spare, nodes
        if nodes is not self.links.nodes:
            self.links = ListLinks(nodes, places, landmarks)
        if count != GAVE_UP:
            self._lay(length)
        return count, spare

    def shift(self, rows: Records, changed: Slots, suspects: Slots, count: int) -> tuple[int, bool]:
        """Relink only the nodes of `changed`, each past the nodes in its way.

        Returns the new count of suspects, and False if it left the rest for a sweep to do quicker.
        """
        self.edited = True
        return shift(rows, self.links, self.axis, changed, suspects, count, 8 * self.used)

    def unlink(self, slots: Slots) -> None:
        self.edited = True
        unlink_all(self.links, slots)

    def insert(self, rows: Records, slots: Slots) -> bool:
        """Link in the nodes of these entities. False if the list must be sorted instead."""
        if self.used + 3 * len(slots) > len(self.links.nodes):
            return False
        self.edited = True
        budget = 8 * len(self.links.nodes) - self.debt
        self.used, steps = insert(rows, self.links, self.axis, slots, self.laid, self.used, budget)
        self.debt += steps
        return steps <= budget

    def _lay(self, length: int) -> None:
        self.spacing = _lay(*self.links, length)
        self.laid = self.used = length
        self.debt, self.edited = 0, False


@in_place
def _fill_keys(rows: Records, tags: Slots, axis: int, keys: Floats) -> None:
    for i in range(len(tags)):
        keys[i] = key_of(rows[tags[i] >> 2], tags[i] & 3, axis)


@inlined
def _close(nodes: Records, tail: int) -> None:
    nodes[0].layer, nodes[0].key, nodes[0].tag = 0, -np.inf, END
    nodes[tail].layer, nodes[tail].key, nodes[tail].tag = LAST_LAYER, np.inf, END


@in_place
def _fill_nodes(rows: Records, tags: Slots, axis: int, nodes: Records) -> None:
    for i in range(len(tags)):
        nodes[i + 1].tag, nodes[i + 1].layer = tags[i], rows[tags[i] >> 2].layer
        describe(nodes[i + 1], rows[tags[i] >> 2], tags[i] & 3, axis)
    _close(nodes, len(tags) + 1)


@in_place
def _lay(nodes: Records, places: Slots, landmarks: Records, length: int) -> float:
    """Link the first `length` nodes in array order. Returns their usual spacing."""
    for at in range(length):
        nodes[at].previous, nodes[at].next = at - 1, at + 1
    return _survey(nodes, places, landmarks, length)


@inlined
def _survey(nodes: Records, places: Slots, landmarks: Records, length: int) -> float:
    """Note the places and the landmarks of a laid list. Returns its usual spacing."""
    for at in range(length):
        places[nodes[at].tag] = at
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
    _close(copy, length)
    return length + 1


@inlined
def _list_stragglers(nodes: Records, length: int, stragglers: Slots) -> int:
    """List the nodes whose key is not their layer's highest yet, and return their count."""
    count, at = 0, 1
    while at < length - 1:
        layer, highest = nodes[at].layer, -np.inf
        while at < length - 1 and nodes[np.uint64(at)].layer == layer:
            key = nodes[np.uint64(at)].key
            stragglers[np.uint64(count)] = at
            count += key <= highest  # a jump here would be a coin toss
            highest = pick(key > highest, key, highest)
            at += 1
    return count


@in_place
def _restore_order(
    nodes: Records, length: int, stragglers: Slots, suspects: Slots, count: int
) -> tuple[int, bool]:
    """Walk each node back to its place. Two nodes pass only if their order has changed.

    The links stay where they are in the array. Returns the count of suspects, and False if it
    stopped because sorting would be quicker.
    """
    passes, one = 0, np.uint64(1)
    for i in range(_list_stragglers(nodes, length, stragglers)):
        start = np.int64(stragglers[i])
        at, node = np.uint64(start), nodes[stragglers[i]]
        layer, key, tag, low, high = node.layer, node.key, node.tag, node.low, node.high
        while follows(nodes[at - one], layer, key, tag):
            passed = nodes[at - one]
            count = note_pass(passed, tag, low, high, suspects, count)
            overwrite(nodes[at], passed.key, passed.tag, passed.low, passed.high)
            at -= one
        overwrite(nodes[at], key, tag, low, high)
        passes += start - np.int64(at)  # type: ignore[assignment]
        if passes > 4 * length + PASSES_PER_SORT * start:
            return count, False
    return count, True


@in_place
def _sweep_laid(
    rows: Records, changed: Slots, axis: int, nodes: Records, places: Slots, landmarks: Records,
    length: int, columns: Floats, stragglers: Slots, suspects: Slots, count: int,
) -> tuple[int, bool, float]:  # fmt: skip
    """The usual sweep in one call, since calls are much of a tick among a thousand."""
    rekey(rows, nodes, places, axis, changed, columns)
    count, in_order = _restore_order(nodes, length, stragglers, suspects, count)
    return count, in_order, _survey(nodes, places, landmarks, length) if in_order else 0.0


@in_place
def _reorder(
    nodes: Records, order: Ids, ordered: Records, suspects: Slots, count: int, budget: int
) -> int:
    """Copy nodes 1, 2, ... into `ordered` as `order` says, noting the passes that this implies.

    Points and sentinels wait in two queues, in their old order. A node that leaves its queue passes
    those in the other one that were ahead of it; passes between like nodes cost nothing.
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
            count = note_pass(nodes[ahead], node.tag, node.low, node.high, suspects, count)
            ahead = nodes[ahead].next
            budget -= 1
        if budget < 0:
            return GAVE_UP
    _close(ordered, tail)
    return count
