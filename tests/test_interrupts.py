import subprocess
import sys

PROGRAM = """
import signal, time
from forge import interrupts

class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

interrupts.install()
try:
    Finalised()
    time.sleep(30)
except KeyboardInterrupt:
    print("interrupted")
"""


def test_a_signal_that_comes_during_a_finaliser_is_not_lost():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("interrupted\n", "")


ASLEEP = """
import queue, signal, threading
from forge import interrupts

interrupts.install()
try:
    threading.Timer(0.2, signal.raise_signal, [signal.SIGTERM]).start()
    queue.Queue().get()
except KeyboardInterrupt:
    print("interrupted")
"""


def test_a_signal_that_another_thread_is_handed_wakes_the_main_one():
    argv = [sys.executable, "-c", ASLEEP]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=20)
    assert (done.stdout, done.stderr) == ("interrupted\n", "")
