"""Parsing the failures in the title, body and comments of an issue."""
