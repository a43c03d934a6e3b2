"""streamhooks beside other guards, on one job: keep a key out of a streamed reply."""
