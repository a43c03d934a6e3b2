"""The one loop behind every surface.

driver ─ step ─ attempt ─ provider output ─ rewriters ─ blocks ─ hooks ─ gate ─ reply

`driver`, `step`, `attempt` and `judging` await; the rest decides and does no I/O.
"""
