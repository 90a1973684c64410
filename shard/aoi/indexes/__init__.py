"""The indexes: `cross_list/` (the default), `grid/` and `scan.py`.

An index lists *crossings*: pairs whose target may have crossed the edge of the watcher's box. It
may list a pair needlessly or twice, since each is then checked exactly, so all indexes give the
same events. They share `spatial_hash.py`, which finds the neighbours of reindexed entities.

To add an index, subclass `Index`, and add its name to `shard.aoi_options.INDEXES` and its class to
`own_views.INDEX_CLASSES`. Tests that take their indexes from INDEXES then cover it.
"""
