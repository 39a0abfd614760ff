import os
import subprocess
import sys
import textwrap

PRELUDE = """
import threading
import numpy
from threadpoolctl import threadpool_info, threadpool_limits
from covey._utils.thread_limits import limit_threads, refresh_thread_limits

def get_limits():
    return {pool["num_threads"] for pool in threadpool_info()}

initial_limits = get_limits()
"""


def run_with_two_threads(script):
    """Run ``script`` in a new process, as the test process is limited to one thread."""
    environment = os.environ | {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    process = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert process.returncode == 0, process.stderr


def test_limit_threads_holds_until_last_overlapping_block_exits():
    run_with_two_threads("""
        entered, released, observed = threading.Event(), threading.Event(), []

        def hold_block():
            with limit_threads():
                entered.set()
                released.wait(30)
                observed.append(get_limits())

        with limit_threads():
            (thread := threading.Thread(target=hold_block)).start()
            entered.wait(30)
        released.set()
        thread.join()
        assert observed == [{1}] and get_limits() == initial_limits

        with threadpool_limits(2):
            with limit_threads():
                assert get_limits() == {1}
            assert get_limits() == {2}
    """)


def test_refresh_thread_limits_covers_libraries_imported_in_block():
    run_with_two_threads("""
        with limit_threads():
            library_count = len(threadpool_info())
            import sklearn
            refresh_thread_limits()
            assert len(threadpool_info()) > library_count and get_limits() == {1}
        assert max(get_limits()) == 2 and min(get_limits()) == min(initial_limits)
    """)
