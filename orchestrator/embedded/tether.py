"""Runs a command until its own standard input is closed, or gets a byte.

The parent holds the other end of that pipe, so the command stops even when the parent is killed
with SIGKILL. Usage: tether.py FOLDER_TO_REMOVE COMMAND...
"""

import os
import shutil
import subprocess
import sys
import threading

GRACE_SECONDS = 15


def main() -> int:
    leftovers, *command = sys.argv[1:]
    service = subprocess.Popen(command, stdin=subprocess.DEVNULL)

    def stop_at_end_of_input() -> None:
        os.read(0, 1)
        service.terminate()
        try:
            service.wait(GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            service.kill()

    threading.Thread(target=stop_at_end_of_input, daemon=True).start()
    code = service.wait()
    if leftovers:
        shutil.rmtree(leftovers, ignore_errors=True)
    return code


if __name__ == "__main__":
    sys.exit(main())
