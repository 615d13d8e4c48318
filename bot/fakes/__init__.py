"""Fake GitHub and Jenkins servers for the demo, the tests and the benchmarks."""
