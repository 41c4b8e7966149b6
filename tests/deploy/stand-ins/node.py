"""Stands in for a node: runs a namespace's pods with `podman kube play`, and reports on them to the API server.

The Deployment and Job controllers are the real ones, and act on these reports. A container that exits stays down.
The one argument is a folder for the pods' volumes.
"""

import base64
import contextlib
import json
import sys
import time
import urllib.request
from pathlib import Path

from checks.project import Json, run


def get(*what: str) -> Json:
    return json.loads(run("kubectl", "get", *what, "--output=json"))


def lay_out(volume: Json, folder: Path) -> Json:
    """Writes a ConfigMap's or a Secret's files, and gives a volume of them. Podman would ignore a Secret's `items`."""
    if "configMap" in volume:
        files = get("configmap", volume["configMap"]["name"])["data"]
    else:
        data = get("secret", volume["secret"]["secretName"])["data"]
        files = {item["path"]: base64.b64decode(data[item["key"]]).decode() for item in volume["secret"]["items"]}
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    return {"name": volume["name"], "hostPath": {"path": str(folder)}}


def start(pod: Json) -> None:
    name, spec = pod["metadata"]["name"], pod["spec"]
    played = spec | {
        # Podman would restart a failed container with no pause, and publish every port on the host.
        "restartPolicy": "Never",
        "containers": [container | {"ports": []} for container in spec["containers"]],
        "volumes": [lay_out(volume, Path(sys.argv[1], name, volume["name"])) for volume in spec["volumes"]],
    }
    document = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": played}
    run("podman", "kube", "play", "--network=cluster", "-", stdin=json.dumps(document))


def answers(container: Json, probe: str, address: str) -> bool:
    request = container[probe]["httpGet"]
    (port,) = [port["containerPort"] for port in container["ports"] if port["name"] == request["port"]]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with contextlib.suppress(OSError), opener.open(f"http://{address}:{port}{request['path']}", timeout=3):
        return True
    return False


def report(pod: Json) -> None:
    name, (container,) = pod["metadata"]["name"], pod["spec"]["containers"]
    (actual,) = json.loads(run("podman", "inspect", f"{name}-{container['name']}"))
    phase, ready = "Running", False
    if pod["spec"]["restartPolicy"] == "Never":
        if not actual["State"]["Running"]:
            phase = "Succeeded" if actual["State"]["ExitCode"] == 0 else "Failed"
    elif actual["State"]["Running"]:
        address = actual["NetworkSettings"]["Networks"]["cluster"]["IPAddress"]
        ready = all(answers(container, probe, address) for probe in ("livenessProbe", "readinessProbe"))

    known = {condition["type"]: condition["status"] for condition in pod["status"].get("conditions", [])}
    if (phase, str(ready)) != (pod["status"]["phase"], known.get("Ready")):
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        status = {"phase": phase, "conditions": [{"type": "Ready", "status": str(ready), "lastTransitionTime": now}]}
        run("kubectl", "patch", "pod", name, "--subresource=status", "--patch", json.dumps({"status": status}))


def main() -> None:
    started: set[str] = set()
    while True:
        try:
            pods = {pod["metadata"]["name"]: pod for pod in get("pods")["items"]}
            for name in started - pods.keys():
                run("podman", "pod", "stop", name)
                started.remove(name)
            for name, pod in pods.items():
                if name not in started:
                    start(pod)
                    started.add(name)
                report(pod)
        except RuntimeError as error:
            # A pod may be deleted between two of these steps.
            print(error, flush=True)
        time.sleep(1)


if __name__ == "__main__":
    main()
