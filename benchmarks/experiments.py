"""CPU and memory of `spanguard eval` against the guards alone: python -m benchmarks.experiments [ROWS]"""

import itertools
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness.texts import text
from spanguard.config.settings import Settings
from spanguard.genai.from_values import interaction_from
from spanguard.guards.policy_set import PolicySet

_WARM_UP, _BATCH = 5000, 250


def rows(count: int):
    """About 500 bytes each, all different, and one in fifty with an email address."""
    rng = random.Random(1)
    texts = [text("prose", rng, 250) for _ in range(5000)]
    for number in range(count):
        leak = f" Ask ana{number}@mailbox.test." * (number % 50 == 0)
        yield {"input": f"{rng.choice(texts)} #{number:x}", "output": rng.choice(texts) + leak}


def measure(count: int) -> tuple[float, float, float]:
    """CPU seconds of the whole command and of the guards alone, and the command's peak MB.

    The guards are timed for as long as the command runs, so that a busy machine slows both alike.
    """
    policies = PolicySet(Settings())
    source = (interaction_from(**row) for row in rows(sys.maxsize))
    policies.evaluate(list(itertools.islice(source, _WARM_UP)))
    spent, judged, peak = 0.0, 0, 0.0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.jsonl")
        with path.open("w") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows(count))
        command = [sys.executable, "-m", "spanguard", "eval", path, "--data-dir", folder]
        before = os.times()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
            while child.poll() is None:
                # The peak that wait4 gives starts from this process's own.
                if held := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text()):
                    peak = int(held[1]) / 1024
                calls = list(itertools.islice(source, _BATCH))
                started = time.process_time()
                policies.evaluate(calls)
                spent += time.process_time() - started
                judged += _BATCH
    if child.returncode:
        sys.exit("eval failed")
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return cpu, spent / judged * count, peak


def main() -> None:
    most = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    for count in (most // 10, most):
        cpu, own, memory = measure(count)
        figures = f"eval {cpu:.1f} s, guards {own:.1f} s, ratio {cpu / own:.2f}, peak {memory:.0f} MB"
        print(f"{count:>9,} rows: {figures}", flush=True)


if __name__ == "__main__":
    main()
