"""Pure functions that diagnose a flake from its text and its history."""
