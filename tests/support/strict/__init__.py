"""Fake APIs that refuse the histories which the real ones refuse.

A *rule* is a pure function of a request. It returns the error's message, or `None`. Its docstring
names its source, and says so if that is only a bug report or an inference. "pydantic-ai" is that
package's source at 2.82, whose comments record what its authors tried against the live APIs.

No rule uses code from streamhooks, so that a mistake there cannot be repeated here.
"""
