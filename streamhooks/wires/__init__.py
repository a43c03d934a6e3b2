"""Wire formats: requests to JSON, and bytes to events. Nothing here does I/O."""
