"""CPU and memory of `spanguard eval` against the guards alone: python -m benchmarks.experiments [ROWS]"""

import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness.texts import text
from spanguard.config.settings import Settings
from spanguard.guards.given import interaction_from
from spanguard.guards.policy_set import PolicySet


def rows(count: int):
    """About 500 bytes each, all different, and one in fifty with an email address."""
    rng = random.Random(1)
    texts = [text("prose", rng, 250) for _ in range(5000)]
    for number in range(count):
        leak = f" Ask ana{number}@mailbox.test." * (number % 50 == 0)
        yield {"input": f"{rng.choice(texts)} #{number:x}", "output": rng.choice(texts) + leak}


def guards_alone(count: int) -> float:
    policy, source, spent = PolicySet(Settings()).policies["default"], rows(count), 0.0
    while calls := [interaction_from(**row) for row in itertools.islice(source, 250)]:
        started = time.process_time()
        policy.run_many(calls)
        spent += time.process_time() - started
    return spent


def whole_command(count: int) -> tuple[float, float]:
    """CPU seconds, start-up and resume state included, and peak MB."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.jsonl")
        with path.open("w") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows(count))
        command = [sys.executable, "-m", "spanguard", "eval", path, "--data-dir", folder]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit("eval failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    most = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    for count, (cpu, memory) in {count: whole_command(count) for count in (most // 10, most)}.items():
        own = guards_alone(count)
        print(f"{count:>9,} rows: eval {cpu:.1f} s, guards {own:.1f} s, ratio {cpu / own:.2f}, peak {memory:.0f} MB")


if __name__ == "__main__":
    main()
