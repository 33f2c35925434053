"""What Prometheus scrapes. A service that can be scaled is listed in a file that it follows."""

from pathlib import Path
from typing import Any

from forge.stack.addresses import Addresses
from forge.stack.ports import LOOPBACK
from forge.store import write_json
from forge.usecase.model import EDGE_TARGET
from forge.usecase.schema import StackFile


def scrape_jobs(spec: StackFile, at: Addresses) -> list[dict[str, Any]]:
    jobs = []
    for name, service in spec.services.items():
        found: dict[str, Any] = {"static_configs": [_target(spec, name, at.metrics[name])]}
        if name in at.instances:
            found = {"file_sd_configs": [{"files": [_file(name)]}]}
        if service.metrics:
            jobs.append({"job_name": name, "metrics_path": service.metrics, **found})
        elif service.kind and at.exporter:
            found = {"static_configs": [_target(spec, name, at.exporter, instance=name)]}
            jobs.append({"job_name": name, "metrics_path": f"/{name}", **found})
    if at.edge:
        # Its series name the service that was called.
        found = {"static_configs": [_target(spec, EDGE_TARGET, at.edge)], "honor_labels": True}
        jobs.append({"job_name": EDGE_TARGET, "metrics_path": "/metrics", **found})
    return jobs


def as_prometheus_2(version: tuple[int, ...]) -> dict[str, str]:
    """A job's keys for scraping with plain names, and whatever the answer's Content-Type."""
    since = {
        ("fallback_scrape_protocol", "PrometheusText0.0.4"): (3, 0),
        ("metric_name_validation_scheme", "legacy"): (3, 0),
        ("metric_name_escaping_scheme", "underscores"): (3, 4),
    }
    return dict(setting for setting, first in since.items() if version >= first)


def write_instances(folder: Path, spec: StackFile, at: Addresses, name: str, count: int) -> None:
    ports = enumerate(at.instances[name][:count], 1)
    listed = [_target(spec, name, port, instance=f"{name}/{n}") for n, (_, port) in ports]
    write_json(folder / _file(name), listed)


def _target(spec: StackFile, name: str, port: int, **more: str) -> dict[str, Any]:
    own = spec.services[name].labels if name in spec.services else {}
    labels = {**spec.monitor.labels, **own, **more, "service": name}
    return {"targets": [f"{LOOPBACK}:{port}"], "labels": labels}


def _file(name: str) -> str:
    return f"instances/{name}.json"
