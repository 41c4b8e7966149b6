"""What the chart renders, and what it refuses."""

import json
import re
from pathlib import Path

import pytest
import yaml

from .dashboards import DASHBOARDS
from .project import CHART, ROOT, Json, load, run, weirstat

EXAMPLES = sorted(CHART.glob("examples/*.yaml"))
JOB = {"service": "distinct", "input": {"topic": "web"}, "field": "user"}
SERVED = {"a": JOB, "page": {"service": "query"}}


def render(values: Json, *options: str | Path) -> list[Json]:
    text = values if isinstance(values, str) else json.dumps({"kafka": {"brokers": "kafka:9092"}} | values)
    output = run("helm", "template", "test", CHART, "--values", "-", *options, stdin=text)
    return [item for item in yaml.safe_load_all(output) if item]


def of_kind(kind: str, objects: list[Json]) -> list[Json]:
    return [item for item in objects if item["kind"] == kind]


def pods(objects: list[Json]) -> dict[str, Json]:
    """The Deployments' pod templates, by job."""
    templates = [item["spec"]["template"] for item in of_kind("Deployment", objects)]
    return {template["spec"]["containers"][0]["args"][2].removeprefix("--job="): template for template in templates}


def check(template: Json, objects: list[Json], folder: Path) -> str:
    """Runs `weirstat check` on a pod's job file, with its volumes laid out under `folder`."""
    pod, folder = template["spec"], folder / str(len(list(folder.iterdir())))
    config_maps = {item["metadata"]["name"]: item["data"] for item in of_kind("ConfigMap", objects)}
    mounts = {mount["name"]: mount["mountPath"] for mount in pod["containers"][0]["volumeMounts"]}
    for volume in pod["volumes"]:
        if "configMap" in volume:
            files = config_maps[volume["configMap"]["name"]]
        elif "secret" in volume:
            files = {item["path"]: "secret" for item in volume["secret"]["items"]}
        else:
            files = {"customers.txt": "someone@example.com"}
        place = Path(f"{folder}{mounts[volume['name']]}")
        place.mkdir(parents=True)
        for name, text in files.items():
            (place / name).write_text(text.replace(": /", f": {folder}/"))
    _, job_file, *options = pod["containers"][0]["args"]
    return weirstat("check", f"{folder}{job_file}", *options)


@pytest.mark.parametrize("path", [*EXAMPLES, ROOT / "examples/furnace/jobs.yaml"], ids=lambda path: path.stem)
def test_an_example_lints_and_weirstat_accepts_its_job_files(path: Path, tmp_path: Path) -> None:
    run("helm", "lint", "--strict", CHART, "--set", "kafka.brokers=kafka:9092", "--values", path)
    objects = render({}, "--values", path)
    (hook,) = of_kind("Job", objects)
    for template in [*pods(objects).values(), hook["spec"]["template"]]:
        check(template, objects, tmp_path)


def test_by_default_the_example_jobs_run_and_nothing_optional_does() -> None:
    objects = render({})
    assert pods(objects).keys() == load(ROOT / "examples/demo/jobs.yaml")["jobs"].keys()
    kinds = {item["kind"] for item in objects}
    assert kinds == {"ConfigMap", "Deployment", "Job", "PodDisruptionBudget", "Secret", "Service"}


def test_the_packaged_chart_holds_the_example_jobs(tmp_path: Path) -> None:
    run("helm", "package", CHART, "--destination", tmp_path)
    (package,) = tmp_path.iterdir()
    assert "colleague1@example.com" in run("helm", "template", package, "--set", "kafka.brokers=kafka:9092")


def test_the_memory_limit_is_the_bound_that_check_prints(tmp_path: Path) -> None:
    sizes: list[Json] = [{"memory": size} for size in ("1.5 GiB", "500MB", 100_000_000, "64mi")] + [{}, {"threads": 3}]
    objects = render({"jobs": {f"job{index}": JOB | size for index, size in enumerate(sizes)}})
    assert len(pods(objects)) == len(sizes)
    for template in pods(objects).values():
        ((number, unit),) = re.findall(r"at most ([\d.]+) ([MG])iB:", check(template, objects, tmp_path))
        limit = template["spec"]["containers"][0]["resources"]["limits"]["memory"]
        # `check` rounds to a tenth of its unit, and the chart up to a whole MiB.
        scale, slack = (1, 1) if unit == "M" else (1024, 52)
        assert int(limit.removesuffix("Mi")) == pytest.approx(float(number) * scale, abs=slack)


def test_one_jobs_settings_leave_the_others_alone() -> None:
    own = {"replicas": 0, "resources": {"limits": {"memory": "1Gi"}}}
    objects = render({"jobs": {"a": JOB, "b": JOB}, "deployments": {"a": own}})
    assert [item["spec"]["replicas"] for item in of_kind("Deployment", objects)] == [0, 1]
    requests = [pod["spec"]["containers"][0]["resources"]["requests"]["memory"] for pod in pods(objects).values()]
    assert requests == ["1Gi", "320Mi"]


def test_a_change_restarts_only_the_job_that_it_concerns() -> None:
    values = load(CHART / "examples/lists.yaml")
    before = pods(render(values))
    values["files"]["subjects.txt"] += "Act now\n"
    after = pods(render(values))
    assert [job for job in before if before[job] != after[job]] == ["no-prizes"]


def test_a_job_gets_the_files_that_it_names_and_what_they_may_import() -> None:
    files = dict.fromkeys(["a.avsc", "b.proto", "common.proto", "unused.txt"], "text")
    jobs = {name[0]: JOB | {"input": {"topic": "t", "schema": name}} for name in ("a.avsc", "b.proto")}
    config_maps = of_kind("ConfigMap", render({"jobs": jobs, "files": files}))[:2]
    assert [item["data"].keys() - {"jobs.yaml"} for item in config_maps] == [{"a.avsc"}, {"b.proto", "common.proto"}]


def test_any_job_name_gives_a_valid_name_of_its_own() -> None:
    jobs = ["a-b", "a_b", "A-b", "_", "123", "x" * 70 + "1", "x" * 70 + "2"]
    objects = render({"jobs": dict.fromkeys(jobs, JOB), "reset": jobs})
    deployments = of_kind("Deployment", objects)
    names = [item["metadata"]["name"] for item in deployments + of_kind("Job", objects)]
    labels = [item["spec"]["selector"]["matchLabels"]["weirstat/job"] for item in deployments]
    assert len(set(names + labels)) == 3 * len(jobs) + 1
    assert all(re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name) for name in names + labels)


def test_the_rules_and_dashboards_are_shipped_as_they_are() -> None:
    objects = render(load(CHART / "examples/monitored.yaml"))
    assert of_kind("PrometheusRule", objects)[0]["spec"] == load(CHART / "rules/weirstat.yaml")
    (shipped,) = [item["data"] for item in objects if "grafana_dashboard" in item["metadata"]["labels"]]
    assert {name: json.loads(text) for name, text in shipped.items()} == DASHBOARDS


def test_keda_watches_the_jobs_group_and_leaves_a_reset_job_stopped(tmp_path: Path) -> None:
    kafka = {"brokers": "kafka:9092", "name_prefix": "team"}
    objects = render({"kafka": kafka, "jobs": {"a": JOB, "b": JOB}, "keda": {"enabled": True}, "reset": ["b"]})
    (scaler,) = of_kind("ScaledObject", objects)
    group = scaler["spec"]["triggers"][0]["metadata"]["consumerGroup"]
    assert f"group {group}:" in check(pods(objects)["a"], objects, tmp_path)
    assert [item["spec"].get("replicas") for item in of_kind("Deployment", objects)] == [None, 0]


def test_keda_can_scale_on_replicas_needed_and_leaves_a_query_job_alone() -> None:
    objects = render({"jobs": SERVED, "keda": {"enabled": True, "prometheus": "http://p:9090"}}, "--namespace", "team")
    (scaler,) = of_kind("ScaledObject", objects)
    (trigger,) = scaler["spec"]["triggers"]
    assert (trigger["type"], trigger["metadata"]["threshold"]) == ("prometheus", "1")
    assert trigger["metadata"]["query"] == 'max(weirstat_replicas_needed{namespace="team", job_name="a"})'
    assert [item["spec"].get("replicas") for item in of_kind("Deployment", objects)] == [None, 1]


def test_keda_watches_each_stream_of_a_join_once() -> None:
    inputs = {"a": {"topic": "web"}, "b": {"topic": "web"}, "c": {"topic": "users", "table": True}}
    objects = render({"jobs": {"j": {"service": "join", "inputs": inputs}}, "keda": {"enabled": True}})
    assert [item["metadata"]["topic"] for item in of_kind("ScaledObject", objects)[0]["spec"]["triggers"]] == ["web"]


def test_a_query_job_has_every_job_and_a_service() -> None:
    objects = render({"jobs": SERVED})
    files = [yaml.safe_load(item["data"]["jobs.yaml"]) for item in of_kind("ConfigMap", objects)[:2]]
    assert [list(file["jobs"]) for file in files] == [["a"], ["a", "page"]]
    (service,) = of_kind("Service", objects)
    assert service["spec"]["selector"] == pods(objects)["page"]["metadata"]["labels"]


def test_only_a_query_job_gets_the_token_which_is_made_up_unless_it_is_given() -> None:
    def secrets(objects: list[Json]) -> list[list[str]]:
        volumes = [pod["spec"]["volumes"] for pod in pods(objects).values()]
        return [[volume["secret"]["secretName"] for volume in own if "secret" in volume] for own in volumes]

    one, other = render({"jobs": SERVED}), render({"jobs": SERVED})
    (made,) = of_kind("Secret", one)
    assert secrets(one) == [[], [made["metadata"]["name"]]]
    assert made["data"] != of_kind("Secret", other)[0]["data"]
    container = pods(one)["page"]["spec"]["containers"][0]
    path = container["volumeMounts"][1]["mountPath"] + "/value"
    assert container["env"] == [{"name": "WEIRSTAT_HTTP__TOKEN_FILE", "value": path}]
    given = render({"jobs": SERVED, "token": {"secret": "mine", "key": "k"}})
    assert (secrets(given), of_kind("Secret", given)) == ([[], ["mine"]], [])


def test_the_network_policy_opens_the_page_and_the_registries() -> None:
    peers = [{"podSelector": {"matchLabels": {"app": "proxy"}}}]
    registries = {"b": "https://one.example/sr", "c": {"url": "http://two:8081, http://three"}}
    jobs = SERVED | {name: JOB | {"input": {"topic": "t", "registry": it}} for name, it in registries.items()}
    objects = render({"jobs": jobs, "networkPolicy": {"enabled": True, "pageFrom": peers}})
    every, page = (item["spec"] for item in of_kind("NetworkPolicy", objects))
    assert [port["port"] for port in every["egress"][1]["ports"]] == [9092, 443, 8081, 80]
    assert page["podSelector"]["matchLabels"] == pods(objects)["page"]["metadata"]["labels"]
    assert page["ingress"][0]["from"] == peers


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"kafka": {}}, "brokers"),
        ({"deployment": {"replica": 2}}, "replica"),
        ({"jobs": {"a": {"field": "user"}}}, "service"),
        ({"jobs": {"a": JOB | {"memory": "lots"}}}, "not a size"),
        ({"secretProperties": {"sasl.password": "plain text"}}, "sasl.password"),
        ({"reset": ["visitor"]}, "names `visitor`"),
        ({"jobs": SERVED, "reset": ["page"]}, "has no state"),
        ({"token": "plain text"}, "token"),
        ("{kafka: {brokers: k}, jobs: {a: {service: window, aggregates: {n: count(*)}}}}", "put it in quotes"),
    ],
)
def test_bad_values_are_refused(values: Json, complaint: str) -> None:
    with pytest.raises(RuntimeError, match=complaint):
        render(values)
