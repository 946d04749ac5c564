import subprocess
import sys
import threading

import pytest

from factory.process.meanwhile import meanwhile

STALLED_WORKER = """
import threading
from factory.process.meanwhile import meanwhile

def work():
    with meanwhile(threading.Event().wait):
        began.set()

began = threading.Event()
threading.Thread(target=work, daemon=True).start()
began.wait()
"""


def test_both_run_at_once_and_a_failure_comes_with_the_result():
    both = threading.Barrier(2, timeout=30)
    with meanwhile(lambda: (both.wait(), 1 / 0)) as outcome:
        both.wait()
    with pytest.raises(ZeroDivisionError):
        outcome.result(0)


def test_a_stalled_action_does_not_hold_up_the_exit():
    assert subprocess.run([sys.executable, "-c", STALLED_WORKER], timeout=30).returncode == 0
