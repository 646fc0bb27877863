"""params.yaml. `Params` has no defaults: what DVC sees in the file is what a stage gets."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, HttpUrl, NonNegativeInt, PositiveFloat, PositiveInt, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from liptell.core.errors import LiptellError
from liptell.core.layout import PARAMS, find_workspace
from liptell.core.schema import Record, explained

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_-]*$"

Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Share = Annotated[float, Field(ge=0, le=1)]
OpenShare = Annotated[float, Field(gt=0, lt=1)]
JpegQuality = Annotated[int, Field(ge=50, le=100)] | None
ForgeMethod = Literal[
    "dub", "vocoder", "mouth", "blend", "dub_word", "vocoder_word", "mouth_word", "blend_word"
]


class Weights(Record):
    """Published weights: a `path`, or a `repo` on the Hugging Face hub at a pinned `revision`."""

    path: Path | None = None
    repo: str | None = None
    revision: Annotated[str, Field(pattern="^[0-9a-f]{40}$")] | None = None
    file: str = "model.safetensors"
    """In the repository, or in `path` if that is a folder."""

    @model_validator(mode="after")
    def _names_one_place(self) -> Self:
        if bool(self.path) == bool(self.repo) or bool(self.repo) != bool(self.revision):
            raise ValueError("give either a `path`, or a `repo` and its `revision`")
        return self

    @property
    def local_file(self) -> Path | None:
        if self.path is None:
            return None
        path = (find_workspace() or Path()) / self.path.expanduser()
        return path / self.file if path.is_dir() else path

    def __str__(self) -> str:
        return str(self.local_file or f"{self.repo}/{self.file}")


class Generated(Record):
    speakers: int = Field(ge=4)
    videos_per_speaker: int = Field(ge=2)


Use = Literal["all", "pretrain", "train", "test"]


class Dataset(Record):
    manifest: Path
    use: Use = "all"
    """`all` shares the set out among the splits; the others keep it to that one purpose."""


class SplitSettings(Record):
    by: Literal["speaker", "clip"]
    afresh: bool
    val: OpenShare
    gate: Share
    test: OpenShare
    seed: NonNegativeInt

    @model_validator(mode="after")
    def _some_is_left_to_train_on(self) -> Self:
        if self.val + self.gate + self.test >= 1:
            raise ValueError("val, gate and test leave nothing to train on")
        return self


class ValidationSettings(Record):
    min_class_share: Share
    """Of the rarer class, in labelled data that has both."""
    max_failed: Share
    min_face_coverage: Share
    min_speech_coverage: Share
    max_near_duplicates: Share


class MediaSettings(Record):
    jpeg_quality: JpegQuality


class ForgeSettings(Record):
    methods: tuple[ForgeMethod, ...] = Field(min_length=1)
    fakes_per_video: NonNegativeInt
    max_originals: PositiveInt
    max_seconds: float = Field(ge=1.2, le=60)


class Torchrun(Record):
    """Where training runs. It moves a result only by rounding, so no stage depends on it."""

    processes: PositiveInt = 1
    """On each node: one for each GPU."""
    other_nodes: tuple[Annotated[str, Field(pattern=r"\S")], ...] = ()
    """For each, a command that runs the shell line given after it there, such as `ssh gpu2`."""
    address: Annotated[str, Field(pattern=r"^\S+:\d+$")] | None = None
    """The `host:port` at which the other nodes reach this one."""

    @model_validator(mode="after")
    def _nodes_can_meet(self) -> Self:
        if self.other_nodes and not self.address:
            raise ValueError("other_nodes need the `address` of this one, as host:port")
        return self

    @property
    def ranks(self) -> int:
        return self.processes * (1 + len(self.other_nodes))


class CalibrationSettings(Record):
    fake_share: OpenShare
    false_alarm_rate: OpenShare


class SliceLimits(Record):
    min_videos: PositiveInt
    """Of each class that a figure needs. A thinner slice is shown as not judged."""
    min_auc: Share
    min_recall: Share
    max_false_alarm_rate: Share


class StressLimits(Record):
    videos: int = Field(ge=4)
    max_auc_drop: Share
    max_error_rise: Share
    """In the share of false alarms, of missed fakes, or of inconclusive verdicts."""


class ChampionLimits(Record):
    max_drop: Share
    max_slice_drop: Share
    max_error_rise: Share
    """In the share of false alarms or of missed fakes, overall or in a slice."""


class GateSettings(Record):
    min_videos: PositiveInt
    folds: int = Field(ge=2)
    need_speakers: bool
    min_auc: Share
    min_recall: Share
    max_false_alarm_rate: Share
    max_inconclusive: Share
    max_calibration_error: Share
    min_lead_over_shortcuts: float = Field(ge=-1, le=1)
    max_seconds_per_second: PositiveFloat
    slices: SliceLimits
    stress: StressLimits
    champion: ChampionLimits


class RolloutSettings(Record):
    gpu: bool
    export: str | None
    command: Annotated[tuple[str, ...], Field(min_length=1)] | None
    url: HttpUrl | None
    command_seconds: PositiveFloat
    health_seconds: PositiveFloat

    @model_validator(mode="after")
    def _can_be_checked(self) -> Self:
        if self.command and not self.url:
            raise ValueError("a `command` needs the `url` at which the service will answer")
        return self


class MonitorSettings(Record):
    min_window: int = Field(ge=20, le=2000)
    min_effect: PositiveFloat
    fake_share: Share | None
    keep_days: PositiveFloat


class Params(Record):
    seed: NonNegativeInt
    generate: dict[Name, Generated]
    datasets: dict[Name, Dataset]
    split: SplitSettings
    validation: ValidationSettings
    media: MediaSettings
    forge: ForgeSettings
    families: dict[str, dict[str, Any]] = Field(min_length=1)
    """Each family validates its own entry."""
    torchrun: Torchrun = Torchrun()
    calibration: CalibrationSettings
    gate: GateSettings
    rollout: RolloutSettings
    monitor: MonitorSettings


def read_params(path: Path = PARAMS) -> Params:
    try:
        content = YAML(typ="safe").load(path)  # YAML 1.2, as DVC reads it: 1e-4 is a number
    except YAMLError as error:
        raise LiptellError(f"{path} is not valid YAML: {error}") from None
    with explained(path):
        return Params.model_validate(content)
