"""Puts the loop between another program's client and a model, for the proxy and the transport.

client's body ─► conversation ─► the loop ─► upstream
client's bytes ◄─ writer ◄─ released events ◄─┘

What the model wrote reaches the client only as events that the gate released. The upstream's own
objects supply all the rest.
"""
