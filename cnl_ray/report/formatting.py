"""Numbers and names as the page prints them. A missing number is a dash."""

_MISSING = "–"


def arm_name(arm: str) -> str:
    own = {"gold": "Gold alone", "tagger": "The job’s tagger", "vote": "The job’s vote"}
    return own.get(arm, f"Gold + {arm.replace('_', ' ')}")


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def count(value: float | None) -> str:
    return _MISSING if value is None else f"{value:,.0f}"


def compact(value: int) -> str:
    """At most four characters, for the cells of a heat map."""
    if value < 10_000:
        return str(value)
    return f"{value / 1e3:.0f}k" if value < 999_500 else f"{value / 1e6:.{int(value < 9_950_000)}f}M"


def percent(value: float | None) -> str:
    """Never rounds a few to none, or most to all."""
    if value is None:
        return _MISSING
    return "<1%" if 0 < value < 0.01 else ">99%" if 0.99 < value < 1 else f"{value:.0%}"


def decimal(value: float | None, places: int = 1) -> str:
    return _MISSING if value is None else f"{value:,.{places}f}".replace("-", "−")


def signed(value: float | None, places: int = 1) -> str:
    return _MISSING if value is None else f"{value:+.{places}f}".replace("-", "−")


def duration(seconds: float | None) -> str:
    if seconds is None:
        return _MISSING
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    if seconds < 3599.5:
        return "{} min {} s".format(*divmod(round(seconds), 60))
    return "{} h {} min".format(*divmod(round(seconds / 60), 60))
