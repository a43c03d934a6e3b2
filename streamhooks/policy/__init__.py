"""What to look for in a reply, where, and what to do about it."""
