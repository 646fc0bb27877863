"""The demo's MP4 files and their manifest. Real and fake ones are encoded alike."""

import csv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from liptell.core.cores import cores
from liptell.core.progress import track
from liptell.datasets.manifest import DEMO_SOURCE
from liptell.forge.demo.performance import perform
from liptell.media.encode import write_mp4

# Every other video is real. `dub` joins two genuine streams that do not belong together.
METHODS = ("", "lipsync", "", "voice_clone", "", "dub")
SPLIT_TURNS = ("test", "val", "train", "train", "gate")


def write_demo_set(folder: Path, speakers: int, videos_per_speaker: int) -> None:
    def make(job: tuple[int, int]) -> dict[str, str]:
        speaker, take = job
        method = METHODS[(speaker * videos_per_speaker + take) % len(METHODS)]
        name = f"speaker{speaker:02d}"
        path = Path(name, f"{take}-{method or 'real'}.mp4")
        (folder / name).mkdir(parents=True, exist_ok=True)
        write_mp4(folder / path, *perform(speaker, take, method))
        return {
            "path": path.as_posix(),
            "label": "fake" if method else "real",
            "video_label": "fake" if method == "lipsync" else "real",
            "audio_label": "fake" if method == "voice_clone" else "real",
            "speaker": f"demo-{name}",
            "method": method,
            "source": DEMO_SOURCE,
            "split": SPLIT_TURNS[speaker % len(SPLIT_TURNS)],
        }

    jobs = [(speaker, take) for speaker in range(speakers) for take in range(videos_per_speaker)]
    with ThreadPoolExecutor(cores()) as threads:
        rows = list(track(threads.map(make, jobs), "Generating videos", len(jobs)))
    with (folder / "manifest.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
