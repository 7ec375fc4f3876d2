"""Users' text in the Markdown that we write."""

import re


def code(text: str, in_table: bool = True) -> str:
    """A user's text, which stays text in Markdown. Only a table takes the backslash off a bar again."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    shown = " ".join(text.split()).replace("|", "\\|" if in_table else "|") or " "
    return f"{fence} {shown} {fence}" if "`" in text else f"`{shown}`"
