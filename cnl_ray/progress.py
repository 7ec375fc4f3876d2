"""How far work has come, and how long it will take."""

import time

from cnl_ray.files import Location

_SECONDS = 2  # between two writes


def spoken(seconds: float) -> str:
    if seconds < 45:
        return "under a minute"
    if (minutes := round(seconds / 60)) < 100:
        return f"about {minutes} minute{'s' * (minutes > 1)}"
    return f"about {seconds / 3600:,.1f} hours"


def how_long(seconds: float, is_guess: bool) -> str:
    where = "as a rough guess for a GPU" if is_guess else "at this machine's speed"
    return f"The work takes {spoken(seconds)} {where}, downloads aside."


class ProgressFile:
    """A training's worker rewrites it and the driver reads it, on any storage."""

    def __init__(self, scratch: Location) -> None:
        self._file, self._told = scratch / ".progress.json", -float("inf")  # hidden, so it is no part of a checkpoint

    def tell(self, step: int, steps: int) -> None:
        if time.monotonic() - self._told > _SECONDS:
            self._file.write_status([step, steps])
            self._told = time.monotonic()

    def read(self) -> tuple[int, int]:
        """Steps done, and in all; both 0 before the first."""
        try:
            step, steps = self._file.read_json()
        except (OSError, ValueError):
            return 0, 0
        return step, steps

    def share(self) -> float:
        step, steps = self.read()
        return step / max(steps, 1)

    def clear(self) -> None:
        self._file.write_status([0, 0])
