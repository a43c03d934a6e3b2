"""`streamhooks wrap`: runs one program behind a proxy of its own. docs/agents.md is its guide."""
