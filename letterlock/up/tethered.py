"""`letterlock` as a child that stops, as after Ctrl-C, once its standard input closes.

So a runner ends with the `up` that started it, also if that was killed.
"""

import os
import signal
import threading

from letterlock import cli


def _interrupt_at_the_end_of_input() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGINT)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell starts a background job with it ignored.
    threading.Thread(target=_interrupt_at_the_end_of_input, daemon=True).start()
    cli.main()
