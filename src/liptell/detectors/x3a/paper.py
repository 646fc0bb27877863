"""The tables of Park et al., ACM SAC 2025. The figures here are the paper's, and none is ours."""

from liptell.family.paper import Row, Table

UNKNOWN = None, None


def _table(
    title: str, data: str, holdout: float | None, x3d: float | None, fused: tuple[float, float]
) -> Table:
    rows = (
        Row("X3D alone", (x3d, None), data, holdout, reading="video"),
        Row("AASIST alone", (1.0, None), data, holdout, reading="audio"),
        Row("max", UNKNOWN, data, holdout, reading="max"),
        Row("OR of decisions", UNKNOWN, data, holdout, reading="decisions"),
        Row("X3A", fused, data, holdout),
    )
    return Table(title, ("auc", "accuracy"), rows)


TABLES = (
    _table("FakeAVCeleb", "fakeavceleb", 0.3, None, (0.9968, 0.9890)),
    # It names nobody, so only its own split keeps people apart.
    _table("LAV-DF", "lavdf", None, 0.9999, (0.9999, 0.9976)),
    _table("AV-Deepfake1M", "avdeepfake1m", 0.3, 0.9999, (0.9999, 0.9960)),
)
