"""Stack traces and error messages, by language."""
