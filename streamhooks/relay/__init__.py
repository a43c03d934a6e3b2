"""Puts the loop between another program's client and a model, for the proxy and the transport.

    client's body ──► RequestAdapter ─► Request ─► the loop ─► Upstream ─► the server
    client's bytes ◄─ ResponseWriter ◄─ Delivery ◄─ the gate ◄───┘ │
                            ▲                                      │
                            └───── the server's objects, for their other fields

`Answer` serves one request. The relay rewrites and does not translate: the client gets the API
that it spoke, with fields that we have never heard of. These things are always true.

1. A request that is not known to be safe is refused. `apis.py` lists the exceptions.
2. What the plugins leave alone goes upstream as it came, and an unchanged request byte for byte.
   A changed one goes through its wire's `HistoryRules`, as the requests of a `Client` do.
3. A writer takes text and arguments only from deliveries, which hold what the gate has released.
4. The server's own objects lend their other fields. One that we do not know may be a copy of the
   text, so it goes out only with or after all the text of its object, and not at all once the
   reply differs from the server's.
5. The client cannot take anything back. So nothing is written before there is released content,
   and a call that the client would run waits until its attempt has passed.
6. One task takes a request from start to end, since `Answer.send` is one coroutine.
"""
