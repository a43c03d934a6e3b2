"""Decides what of a reply is released, when, and in what form.

    assembler    sorts a provider's events into blocks, and blocks into passages
    dispatcher   shows each delta to the plugins, and turns verdicts into holds and edits
    checks       runs the verdicts that take time, `Pending`, beside the stream
    gate         releases what no hold covers; its docstring has the invariants

Only the dispatcher awaits, and only for an async hook. A check has a task of its own.
"""
