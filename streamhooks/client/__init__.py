"""The clients. They wire settings, plugins and a provider to the loop, and decide nothing."""
