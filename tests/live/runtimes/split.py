"""split.py compute|sleep SECONDS: spends 60, 30 and 10% of that time in three functions."""

import sys
import time


def sixty(sleeps):
    if sleeps:
        return time.sleep(0.012)
    value = 1
    for i in range(60000):
        value = (value * 31 + i) & 0xFFFF


def thirty(sleeps):
    if sleeps:
        return time.sleep(0.006)
    value = 1
    for i in range(30000):
        value = (value * 31 + i) & 0xFFFF


def ten(sleeps):
    if sleeps:
        return time.sleep(0.002)
    value = 1
    for i in range(10000):
        value = (value * 31 + i) & 0xFFFF


def main():
    sleeps = sys.argv[1] == "sleep"
    end = time.monotonic() + float(sys.argv[2])
    print("ready", flush=True)
    while time.monotonic() < end:
        sixty(sleeps)
        thirty(sleeps)
        ten(sleeps)


main()
