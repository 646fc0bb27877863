"""The prediction log, in a folder and on a real S3 server."""

from datetime import UTC, datetime, timedelta

import pytest

from liptell.core.errors import LiptellError
from liptell.monitoring.log import PredictionLog
from liptell.monitoring.records import Feedback, new_id, time_of

NOW = datetime.now(UTC)


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.pipeline)])
def log(request, tmp_path):
    if request.param == "folder":
        return PredictionLog(str(tmp_path / "a [log]"))
    request.getfixturevalue("s3")
    return PredictionLog("s3://videos/log/")


def entry(hours_ago):
    id_ = f"{round((NOW - timedelta(hours=hours_ago)).timestamp() * 1000):012x}{new_id()[12:]}"
    return Feedback(id=id_, at=time_of(id_), label="real")


def test_entries_are_read_in_order_deleted_by_id_and_expire(log, tmp_path):
    assert log.read(Feedback) == []
    entries = [entry(hours) for hours in (50, 30, 2, 0.002, 0.001)]
    (tmp_path / "video").write_bytes(b"video")
    for each in (*reversed(entries), entries[0]):
        log.add(each)
        log.add_video(each.id, tmp_path / "video")
    assert log.read(Feedback) == entries
    assert log.read(Feedback, last=3) == entries[2:]
    assert log.read(Feedback, since=NOW - timedelta(hours=1)) == entries[3:]
    assert log.get_video(entries[3].id, tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == b"video"

    assert [log.delete(entries[3].id), log.delete(entries[3].id)] == [True, False]
    log.prune(days=2)
    assert log.read(Feedback) == [entries[i] for i in (1, 2, 4)]
    assert [log.has_video(each.id) for each in entries] == [False, True, True, False, True]
    assert log.get(Feedback, entries[0].id) is None
    with pytest.raises(LiptellError, match="not a prediction's id"):
        log.delete("../" * 10 + "ab")
    if log.address.startswith("s3://"):  # a mistyped bucket is not an empty log
        with pytest.raises(LiptellError, match=r"s3://vidoes/log failed: .*bucket"):
            PredictionLog("s3://vidoes/log").read(Feedback)
