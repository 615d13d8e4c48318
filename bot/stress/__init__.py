"""`flakebot stress`: repeats a test command on this machine. Needs neither the service nor its libraries."""
