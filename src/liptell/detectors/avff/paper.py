"""The tables of Oorloff et al., CVPR 2024. The figures here are the paper's, and none is ours."""

from liptell.family.paper import Figure, Row, Table

RANKING: tuple[Figure, ...] = ("average_precision", "auc")
CATEGORIES = {
    "RVFA": (93.3, 92.4),
    "FVRA-Wav2Lip": (94.8, 98.2),
    "FVFA-FaceSwap": (100, 100),
    "FVFA-FSGAN": (99.9, 100),
    "FVFA-Wav2Lip": (99.4, 99.8),
}
FAKE_VIDEO = tuple(name for name in CATEGORIES if name.startswith("FV"))
ABLATIONS = {
    "contrastive only": (84.2, 90.3),
    "mask tokens": (87.2, 93.1),
    "random masks": (78.9, 90.7),
    "unimodal features": (89.7, 97.6),
    "cross-modal features": (94.6, 98.0),
    "mean pooling": (96.5, 98.1),
}

TABLES = (
    Table("FakeAVCeleb, 70/30", ("accuracy", "auc"), (Row("AVFF", (98.6, 99.1)),), percent=True),
    Table(
        "one category of FakeAVCeleb left out",
        RANKING,
        (
            *(Row(name, figures, leave_out=(name,)) for name, figures in CATEGORIES.items()),
            Row("mean of the four FV", (98.5, 99.5), leave_out=FAKE_VIDEO),
        ),
        percent=True,
    ),
    Table("another data set", RANKING, (Row("KoDF", (93.1, 95.5), test_on="kodf"),), percent=True),
    Table(
        "ablations",
        RANKING,
        (
            *(Row(name, figures, ablation=name) for name, figures in ABLATIONS.items()),
            Row("whole", (96.7, 99.1)),
        ),
        percent=True,
    ),
)
