"""The values that every layer passes around: messages, requests, results and tools."""
