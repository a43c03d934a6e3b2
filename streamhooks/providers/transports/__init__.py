"""What carries a request. All code above this sees only httpx's requests, responses and errors."""
