"""churn.py SECONDS: makes one function after another, and frees each. Those called even_N only
look a file up, and those called odd_N only yield."""

import gc
import os
import sys
import time

end = time.monotonic() + float(sys.argv[1])
print("ready", flush=True)
number = 0
while time.monotonic() < end:
    number += 1
    name, call = (
        ("odd_", "os.sched_yield()") if number % 2 else ("even", "os.stat('/')")
    )
    name += f"_{number:06}"
    scope = {"os": os, "time": time}
    exec(f"def {name}(end):\n  while time.monotonic() < end: {call}", scope)
    scope[name](time.monotonic() + 0.06)
    del scope
    for _ in range(10):
        gc.collect()
