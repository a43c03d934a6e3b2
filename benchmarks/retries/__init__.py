"""What a reader gets from each way to retry, on a real model. docs/retries.md has the method."""
