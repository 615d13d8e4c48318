"""Pure rules that turn the history of a failure into a verdict."""
