"""Reads a status file on S3 while it is rewritten."""

import itertools
import sys
import threading

from cnl_ray import files

if __name__ == "__main__":
    folder, stop = files.Location.parse(sys.argv[1]), threading.Event()
    status = folder / "progress.json"
    status.write_status({"step": 0})

    def rewrite():
        steps = itertools.cycle((1, 10**9, 1000))
        while not stop.is_set():
            status.write_status({"step": next(steps)})

    threading.Thread(target=rewrite).start()
    try:
        print("steps seen:", len({status.read_json()["step"] for _ in range(1000)} - {0}))
    finally:
        stop.set()
