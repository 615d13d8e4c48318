"""The health checks of `flakebot doctor`. Each problem is a sentence or two: what is wrong, and how to fix it."""
