"""The cross list, the default index: two sorted, doubly linked lists, one for X and one for Y.

Each list has a *point* node for every entity, at its coordinate. A watcher also has a *sentinel*
node at each edge of its box. This is the X list of a watcher W, with A in its box and B outside:

    head - W.low - A - W - W.high - B - tail

A target cannot enter or leave a box without its point passing one of that box's sentinels on some
axis. So an update moves each node to its new place, and lists a crossing whenever a point and a
sentinel pass each other. Entities move little between updates, so a node passes few others. Each
node also carries its extent on the other axis, which rules out most passes at once.

- `cross_list.py` decides which entities walk along the lists and which are reinserted.
- `axis.py` is one list. It can *sweep*, which moves all nodes in one pass over the array.
- `links.py` edits a list a node at a time, which is cheaper when few entities have moved.
- `rekey.py` computes the new coordinates of the nodes for a sweep.
- `nodes.py` defines a node, the order of nodes, and which passes are crossings.
"""
