"""The one loop behind every surface: the clients, the command, the proxy and the transport.

A *run* is one or more *steps*. A step is one reply of the model, with the tools that it calls. It
takes one or more *attempts*, and an attempt is one request to the model.

    Runner.start ─► Run ─► Driver ─► StepState ─► Attempt ─► provider, hooks and gate
                              └────► ToolRound

The life of an attempt
----------------------

                ┌──────────────────────────────────────────────────────┐
                ▼                                                      │ a retry
    stream_request hooks ─► streaming ─► abort ─► stream_aborted hooks ┤ is granted
                │ abort         │                         ▲            │
                └───────────────│─────────────────────────┘            └─► the fallback, or
                                │                                          StreamAbortedError
                                ▼ the reply is complete
                stream_passage_end hooks (which may abort too)
                                ▼ every `Pending` check has answered
                              passed ─► tools run ─► the next step, or the end

Any other failure, of the provider, a hook or a limit, ends the run from wherever it happens.

What is always true
-------------------

1. The loop pulls. It reads from the provider only while the consumer waits for an event, so
   nothing queues without bound, and a slow consumer slows the model.
2. An attempt closes its connection in a `finally`, before anyone learns how it ended. So no
   `stream_aborted` hook and no retry ever runs beside the stream that it replaces.
3. Each attempt has a new gate, new passages and new plugin state for them. All that it inherits is
   the text that the consumer keeps, as `before`. That is why a retry is checked as strictly as a
   first try, and why nothing that was held can come out later.
4. A call is complete, and can run, only once its attempt has passed.
5. Each retry uses up one of the step's bounded `Retries`, and steps are bounded by `max_steps`.
6. The result is built from the very events that the consumer was given (`Reply`), so it cannot
   hold anything that they did not.
7. A run ends once, in `Driver._end`, whether it succeeds, fails, or is left or cancelled.
8. One task enters a run and leaves it. No generator here yields inside a cancel scope. So checks,
   and the reading beside them, have tasks that are in no task group, and that the run ends itself.
"""
