"""The parsers of test runners' output. Each `LogParser` subclass in this package is discovered automatically."""
