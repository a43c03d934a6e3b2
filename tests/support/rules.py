"""Rules from their front matter."""

from streamhooks_rules import Rule


def rule(front, body="Fix.", name="r"):
    return Rule.from_text(f"---\n{front}\n---\n{body}", name=name)
