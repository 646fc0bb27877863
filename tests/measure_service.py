"""What HTTP costs, in one interleaved run: python tests/measure_service.py MODEL VIDEO FOLDER"""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from commands import environment, serving

import liptell
from liptell.media.find import find_videos

model, video, folder = (Path(argument).absolute() for argument in sys.argv[1:])
files = find_videos([folder])


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def post(path):
    client.post("/predict", files={"video": path.read_bytes()}).raise_for_status()


def batch_rate():
    """From its first verdict to its last, so without its start-up."""
    command = ["liptell", "predict", folder, "--model", model, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment()) as batch:
        times = [time.perf_counter() for _ in batch.stdout]
    return (len(times) - 1) / (times[-1] - times[0])


def http_rate():
    with ThreadPoolExecutor(8) as clients:
        return len(files) / seconds(lambda: list(clients.map(post, files)))


with (
    TemporaryDirectory() as state,
    serving("--model", model, cwd=Path(state), LIPTELL_STATE=state) as client,
):
    detector = liptell.load(model)
    pairs = [
        (seconds(lambda: detector.predict(video)), seconds(lambda: post(video))) for _ in range(13)
    ]
    own, http = map(median, zip(*pairs[2:], strict=True))
    print(f"One video: {own:.3f} s in process, {http:.3f} s over HTTP: {http / own - 1:+.1%}")
    batch, http = map(median, zip(*[(batch_rate(), http_rate()) for _ in range(2)], strict=True))
    print(f"Videos a second: {batch:.2f} in a batch, {http:.2f} for 8 clients: {http / batch:.0%}")
