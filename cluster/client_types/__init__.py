"""Writes a game's description as source code for its clients: `worldshard types`.

`model` reads the description, which `running_world` can fetch. There is a writer for each language,
and `folder` puts what they write on disk.
"""
