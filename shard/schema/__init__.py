"""What a game's classes declare: properties and their types, handlers, and migrations.

Nothing here knows of a running region. `kinds` gathers the declarations of one class.
"""
