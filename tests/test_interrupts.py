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
