"""The store on SQLite. Its behaviour is the specification for any other database."""
