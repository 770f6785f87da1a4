"""The Prometheus metrics of each variant. It can be imported only inside Triton."""

import threading
from typing import Any

import triton_python_backend_utils as triton

from afmgraph.serving.request_log import Record

_BUCKETS = [0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120]  # s
_COUNTERS = {
    "requests_total": "Requests by variant and outcome",
    "disagreements_total": "Shadowed requests in which this variant found another structure",
    "truths_total": "Answers to requests that came with their true structure",
}


class Metrics:
    def __init__(self) -> None:
        family = triton.MetricFamily
        self._families = {
            name: family(f"afmgraph_{name}", description, family.COUNTER)
            for name, description in _COUNTERS.items()
        }
        self._families["request_seconds"] = family(
            "afmgraph_request_seconds", "Time from arrival to answer", family.HISTOGRAM
        )
        # Triton drops a series when its object goes.
        self._series: dict[tuple[str, ...], Any] = {}
        self._lock = threading.Lock()

    def count(self, record: Record) -> None:
        own = {"variant": record.variant, "version": record.version}
        with_role = own | {"role": record.role}
        with self._lock:
            self._of("requests_total", with_role | {"status": record.status}).increment(1)
            if record.status == "ok":
                self._of("request_seconds", with_role, buckets=_BUCKETS).observe(record.seconds)
            if record.agrees is not None:
                self._of("disagreements_total", own).increment(int(not record.agrees))
            if record.correct is not None:
                correct = str(record.correct == 1).lower()
                self._of("truths_total", own | {"correct": correct}).increment(1)

    def close(self) -> None:
        """Left to the interpreter's exit, they would crash it. A family must outlive its series."""
        with self._lock:
            self._series.clear()
            self._families.clear()

    def _of(self, name: str, labels: dict[str, str], **options: object) -> Any:
        key = name, *labels.values()
        if key not in self._series:
            self._series[key] = self._families[name].Metric(labels=labels, **options)
        return self._series[key]
