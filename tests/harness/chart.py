"""Installs the Helm chart, and does a kubelet's job for the pod that its Deployment describes."""

import base64
import os
import subprocess

import yaml

from harness import pods
from harness.control_plane import OWN_NAMESPACE
from harness.process import ROOT, free_port, tool
from harness.wait import wait_until

CHART = ROOT / "deploy/chart"
EXAMPLES = ROOT / "deploy/examples"
MANIFESTS = ROOT / "deploy/manifests"


def helm(*arguments, values=None, kubeconfig=os.devnull):
    """Returns the finished process. It never sees the cluster of whoever runs the tests."""
    flags = ["--namespace", OWN_NAMESPACE, "--kubeconfig", kubeconfig]
    if values is not None:
        flags += ["--values", "-"]
    own = {name: value for name, value in os.environ.items() if not name.startswith("HELM_")}
    return subprocess.run(
        [tool("helm"), *map(str, arguments), *map(str, flags)],
        input=yaml.safe_dump(values or {}),
        env=own,
        capture_output=True,
        text=True,
    )


def render(values=None, *flags):
    """The chart's objects, by kind and name."""
    result = helm("template", "slicefit", CHART, "--skip-tests", *flags, values=values)
    assert result.returncode == 0, result.stderr
    found = filter(None, yaml.safe_load_all(result.stdout))
    return {(manifest["kind"], pods.name_of(manifest)): manifest for manifest in found}


def plain_pod(name, wants=None, resources=None, **options):
    """A pod as a team writes it, with neither a scheduler's name nor a toleration."""
    pod = pods.pod(name, wants, resources, **options)
    for key in {"schedulerName", "tolerations"} - set(options):
        del pod["spec"][key]
    return pod


class Installation:
    """The chart's objects in a cluster. `serve` and `schedule` start its pod's two containers.

    They get the Deployment's own arguments, files and service account. Only addresses and paths
    differ: the pod's IP is the Service's, which is on loopback, and each port is a free one.
    """

    def __init__(self, cluster):
        self.cluster = cluster
        self.server = None
        self.scheduler = None
        self._port = free_port()
        self._webhook_port = free_port()
        self._root = cluster.folder / "pod"

    def helm(self, *arguments, values=None):
        result = helm(*arguments, values=values, kubeconfig=self.cluster.plane.kubeconfig())
        assert result.returncode == 0, result.stderr
        return result.stdout

    def upgrade(self, folder=CHART, **values):
        values["admission"] = {"port": self._webhook_port} | values.get("admission", {})
        self.helm("upgrade", "--install", "slicefit", folder, values=values)
        self.mount()

    def get(self, kind, name="slicefit"):
        return self.cluster.api.get(kind, name, OWN_NAMESPACE)

    @property
    def pod_spec(self):
        return self.get("Deployment")["spec"]["template"]["spec"]

    def kubeconfig(self, account=None):
        account = account or self.pod_spec["serviceAccountName"]
        token = self.cluster.plane.service_account_token(account, OWN_NAMESPACE)
        return self.cluster.plane.kubeconfig({"token": token}, OWN_NAMESPACE)

    def mount(self):
        """Writes the pod's volumes, or brings them up to date."""
        spec = self.pod_spec
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        for mount in spec["containers"][0]["volumeMounts"]:
            folder = self._root / mount["mountPath"].lstrip("/")
            folder.mkdir(parents=True, exist_ok=True)
            for name, content in self._files_of(volumes[mount["name"]]).items():
                (folder / "draft").write_bytes(content)
                (folder / "draft").replace(folder / name)

    def serve(self, account=None, **options):
        service = self.get("Service")
        address = service["spec"]["clusterIP"] if service else "127.0.0.1"
        assert address.startswith("127.")
        command, *flags = self._arguments_of("slicefit")
        assert command == "serve"
        flags.remove("--listen=127.0.0.1:8888")
        flags = [flag.replace("$(POD_IP)", address) for flag in flags]
        flags = [flag.replace("]:8080", f"]:{free_port()}") for flag in flags]
        self.server = self.cluster.serve(
            *flags, kubeconfig=self.kubeconfig(account), port=self._port, **options
        )
        if service:
            wait_until(self._is_webhook_called, "the API server to call the webhook")
        return self.server

    def schedule(self, *more_flags):
        config_flag, *flags = self._arguments_of("kube-scheduler")
        with open(config_flag.removeprefix("--config=")) as file:
            config = yaml.safe_load(file.read().replace(":8888", f":{self._port}"))
        config["clientConnection"]["kubeconfig"] = str(self.kubeconfig())
        path = self.cluster.plane.new_path("scheduler.yaml")
        path.write_text(yaml.safe_dump(config))
        flags += [f"--config={path}", *more_flags]
        scheduler = self.cluster.plane.new_component("kube-scheduler", flags)
        self.scheduler = self.cluster.start(scheduler)
        return self.scheduler

    def wait_guarded(self):
        forged = plain_pod("probe")
        forged["metadata"]["labels"]["slicefit.io/holder"] = "true"
        wait_until(lambda: "only slicefit" in self.refusal_of(forged), "the guard to take effect")

    def remove(self):
        """Returns once the API server has forgotten the webhooks and the guard."""
        for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
            if self.get(kind):
                self.cluster.api.delete(kind, "slicefit")
        # The guard goes last, so once that has ended, the others have too.
        for name in ("slicefit-claims", "slicefit-devices", "slicefit-dra", "slicefit"):
            if self.get("ValidatingAdmissionPolicyBinding", name):
                self.cluster.api.delete("ValidatingAdmissionPolicyBinding", name)
        forged = plain_pod("probe", {"placement": "{}", "memory": "16"})
        wait_until(lambda: self.refusal_of(forged) == "", "admission to end")

    def refusal_of(self, pod):
        """Why the pod would be refused, or an empty string."""
        path = self.cluster.api.path("Pod") + "?dryRun=All"
        reply = self.cluster.api.request("POST", path, pod)
        return "" if reply.status == 201 else reply.text

    def _is_webhook_called(self):
        refusal = self.refusal_of(plain_pod("probe", {"memory": "16"}))
        assert "denied the request" in refusal, refusal
        return True

    def _arguments_of(self, name):
        (container,) = [found for found in self.pod_spec["containers"] if found["name"] == name]
        return [word.replace("=/etc/", f"={self._root}/etc/") for word in container["args"]]

    def _files_of(self, volume):
        if "configMap" in volume:
            data = self.get("ConfigMap", volume["configMap"]["name"])["data"]
            return {name: text.encode() for name, text in data.items()}
        data = self.get("Secret", volume["secret"]["secretName"])["data"]
        return {name: base64.b64decode(text) for name, text in data.items()}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.remove()


def install(cluster, schedule=True, **values):
    """`helm install` with these values, then slicefit and its scheduler. Create the nodes first."""
    installation = cluster.keep(Installation(cluster))
    installation.upgrade(**values)
    installation.serve()
    if schedule:
        installation.schedule()
    return installation
