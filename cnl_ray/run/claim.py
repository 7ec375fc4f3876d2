"""One job a folder. The owner keeps rewriting a file, which works on any storage and needs no common clock."""

from __future__ import annotations

import logging
import os
import socket
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path

from cnl_ray.core.errors import InputError, JobError
from cnl_ray.files import Json, Location

log = logging.getLogger(__name__)

CLAIM_FILE = ".claim.json"
_BEAT_SECONDS = 3.0
_LAPSE_SECONDS = 40.0
_READS = 3  # on GCS, an object that is replaced while it is read looks missing
_SETTLE_SECONDS = 0.5  # lets the later of two simultaneous claims land before either is read back


class Claim:
    def __init__(self, folder: Location, lapse_seconds: float = _LAPSE_SECONDS) -> None:
        self._file = folder / CLAIM_FILE
        self._lapse_seconds = lapse_seconds
        self._identity = {"owner": uuid.uuid4().hex, "host": _host(), "pid": os.getpid()}
        self._released = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> Claim:
        self._wait_until_free()
        self._write()
        time.sleep(_SETTLE_SECONDS)
        if self._is_taken():
            raise self._busy()
        self._heart.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._heart.join(timeout=2)
        with suppress(OSError):
            if not self._heart.is_alive() and not self._is_taken():
                self._file.delete()

    def confirm(self) -> None:
        if self._is_taken():
            raise JobError(f"{self._file.parent}: another job took this folder over while this one was stalled.")

    def _wait_until_free(self) -> None:
        found = self._read()
        if found is None or (found.get("host") == _host() and not _is_running(found["pid"])):
            return
        log.info(f"{self._file.parent} is claimed; waiting up to {self._lapse_seconds:.0f} s to see if that job lives.")
        deadline = time.monotonic() + self._lapse_seconds
        while time.monotonic() < deadline:
            time.sleep(0.5)
            now = self._read()
            if now is None:
                return
            if now != found:
                raise self._busy()

    def _beat(self) -> None:
        while not self._released.wait(_BEAT_SECONDS):
            with suppress(OSError):  # the job meets a storage fault itself, and reports it better
                if self._is_taken():
                    return
                self._write()

    def _busy(self) -> InputError:
        return InputError(f"{self._file.parent}: another job is working in this folder. Wait, or choose another --out.")

    def _is_taken(self) -> bool:
        found = self._read()
        return found is not None and found.get("owner") != self._identity["owner"]

    def _write(self) -> None:
        self._file.write_status(self._identity | {"beat": time.time()})

    def _read(self) -> Json | None:
        for _ in range(_READS):
            try:
                return dict(self._file.read_json())
            except FileNotFoundError:
                continue
            except (ValueError, TypeError):  # damaged
                return {}
        return None


def _host() -> str:
    """Names the space in which a process id means one process."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{socket.gethostname()} {boot} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return socket.gethostname()


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True
