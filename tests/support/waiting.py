import time


def wait_for(condition, timeout=60, explain=lambda: ""):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not true within {timeout} s\n{explain()}"
        time.sleep(0.03)
    return value
