"""What the store does for each request, written once for every database.

A request becomes a `Plan`: the rows that it has read, and statements that then run as one
transaction in one round trip. No lock is held between round trips. Instead each plan includes
statements that fail if what it read has changed, and it is then made again. So several writers can
share a database, and one that stalls holds up no other.
"""
