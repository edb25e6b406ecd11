"""The `vouchgate` command, which prints its number of tasks on SIGUSR1."""

import asyncio
import signal

from vouchgate.cli import main

if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, lambda *_: print(f"tasks={len(asyncio.all_tasks())}", flush=True))
    main()
