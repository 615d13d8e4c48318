"""Formats CI time compactly, for tables."""


def format_duration(seconds: int) -> str:
    return f"{seconds / 3600:,.1f} h" if seconds >= 3600 else f"{round(seconds / 60)} min"
