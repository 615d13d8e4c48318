"""The shell commands that a log echoes: what each does, and which of them a failure leaves unaccounted for."""
