"""What `/metrics` shows. No label holds anything that a caller chose, so their number is fixed."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900)

stage_seconds = Histogram(
    "liptell_stage_seconds",
    "Time in each stage of /predict, and that of whole jobs and shadows",
    ["stage"],
    buckets=SECONDS,
    registry=REGISTRY,
)
batch_calls = Histogram(
    "liptell_batch_videos",
    "Videos that shared a batch",
    buckets=(1, 2, 4, 8, 16),
    registry=REGISTRY,
)
verdicts = Counter(
    "liptell_verdicts", "Verdicts", ["label", "reason", "version"], registry=REGISTRY
)
refusals = Counter("liptell_refusals", "Errors", ["status", "code"], registry=REGISTRY)
shadows = Counter(
    "liptell_shadow", "Videos that both models judged", ["label", "shadow_label"], registry=REGISTRY
)
queue_depth = Gauge("liptell_queue_depth", "Waiting or under way", ["queue"], registry=REGISTRY)
log_dropped = Counter("liptell_log_dropped", "What could not be logged", registry=REGISTRY)
model_version = Gauge("liptell_model_version", "The version served, or 0", registry=REGISTRY)
load_failures = Counter(
    "liptell_model_load_failures", "Failures to follow an alias", registry=REGISTRY
)
