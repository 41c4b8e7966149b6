"""What can be known of docker-compose.yml without running it."""

import re
import tomllib

from .project import CHART, ROOT, load, weirstat

SERVICES = load(ROOT / "docker-compose.yml")["services"]


def test_weirstat_accepts_each_containers_jobs_and_they_cover_every_service() -> None:
    commands = [str(service.get("command")).split() for service in SERVICES.values()]
    reports = [weirstat("check", f"{ROOT}{words[1]}", *words[2:]) for words in commands if words[:1] == ["run"]]
    running = set(re.findall(r"^\S+ \((\S+)\)$", "".join(reports), re.MULTILINE))
    assert running >= {job["service"] for job in load(ROOT / "examples/demo/jobs.yaml")["jobs"].values()}


def test_each_of_the_demos_jobs_has_a_container_as_the_page_lists_them_all() -> None:
    for job in load(ROOT / "examples/demo/jobs.yaml")["jobs"]:
        assert SERVICES[job]["command"] == f"run /examples/demo/jobs.yaml --job {job}"


def test_images_are_pinned_and_ports_are_on_loopback() -> None:
    for service in SERVICES.values():
        assert re.search(r":v?\d+\.\d+\.\d+$", service["image"])
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))


def test_compose_the_chart_and_the_crate_have_one_version() -> None:
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    assert SERVICES["traffic"]["image"] == f"weirstat:{version}"
    assert load(CHART / "Chart.yaml")["appVersion"] == version
