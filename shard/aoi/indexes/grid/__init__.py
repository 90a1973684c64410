"""The `grid` index: square cells, each with its entities and the watchers that look into it.

This is the nine-cell method, widened for any radius. Cells are about as wide as the usual reach, so
a box touches three by three of them. Reaches of up to two such cells make the first *band*, and
each further band is four times as long. Each band in use has cells of its own, of which a box
touches at most about five by five. So a few far-seeing watchers do not widen the cells for
everyone. The last band has one cell for each layer.
"""
