import subprocess
import sys

SCRIPT = """
import sys, threading
from webclf import threads

threads.GRACE_SECONDS = 0.1
lock, both = threading.Lock(), threading.Barrier(2)
lock.acquire()

def work(_):
    both.wait()
    if threading.current_thread() is threading.main_thread():
        raise KeyboardInterrupt
    lock.acquire()

try:
    threads.map_threads(work, range(2), 2)
except KeyboardInterrupt:
    threads.exit_soon(130)
"""


def test_ctrl_c_ends_a_process_whose_other_thread_waits_for_ever():
    assert subprocess.run([sys.executable, "-c", SCRIPT], timeout=60).returncode == 130
