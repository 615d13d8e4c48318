"""The parsers of errors outside tests. Each `LogParser` subclass in this package is discovered automatically."""
