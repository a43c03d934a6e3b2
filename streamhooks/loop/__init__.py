"""The one loop behind every surface.

driver ─ step ─ attempt ─ provider output ─ rewriters ─ blocks ─ hooks ─ gate ─ reply
       └ tool round

`driver`, `step`, `attempt`, `dispatcher` and `tool_round` await; the rest decides and does no I/O.
"""
