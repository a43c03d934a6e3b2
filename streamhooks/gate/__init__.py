"""Decides what of a reply is released, when, and in what form.

    assembler    sorts a provider's events into blocks, and blocks into passages
    dispatcher   shows each delta to the plugins, and turns verdicts into holds and edits
    gate         releases what no hold covers; its docstring has the invariants

Only the dispatcher awaits, and only for an async hook.
"""
