"""The program under test: its commands, and `serve` with direct calls to its verbs."""

import os
import re
import signal
import subprocess
import uuid
from dataclasses import dataclass

import yaml

from harness.process import ROOT, Process, free_port
from harness.wait import TIMEOUT_S
from harness.web import Client

BINARY = ROOT / os.environ.get("SLICEFIT", "build/slicefit")
_SANITIZER_REPORT = re.compile(r"^.*(\w+Sanitizer:|: runtime error: )", re.MULTILINE)


def assert_no_sanitizer_report(output):
    report = _SANITIZER_REPORT.search(output)
    assert report is None, output[report.start() :][:8000]


def run(*arguments, stdin="", env=None, cwd=None, timeout_s=4 * TIMEOUT_S):
    """Runs a command to its end. It never sees the credentials of whoever runs the tests."""
    own = {name: value for name, value in os.environ.items() if not name.startswith("KUBERNETES_")}
    result = subprocess.run(
        [BINARY, *map(str, arguments)],
        input=stdin,
        env=own | {"KUBECONFIG": os.devnull} | (env or {}),
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=timeout_s,
    )
    assert_no_sanitizer_report(result.stderr)
    assert result.returncode >= 0, f"killed by signal {-result.returncode}: {result.stderr}"
    return result


def policy_text(policy):
    """Text is taken as it is. A dictionary needs no apiVersion or kind."""
    if isinstance(policy, str):
        return policy
    header = {"apiVersion": "slicefit.io/v1", "kind": "Policy"}
    return yaml.safe_dump(header | policy, sort_keys=False)


@dataclass
class Filtered:
    passed: list
    refused: dict  # node name to reason
    error: str


class Server(Process):
    """`slicefit serve`. A sanitizer report, a crash or an unclean stop is an AssertionError."""

    def __init__(self, folder, kubeconfig, *flags, policy=None, port=None, env=None, binary=BINARY):
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = Client(self.url)
        self.policy_path = folder / f"policy-{self.port}.yaml"
        command = [binary, "serve", "--listen", f"127.0.0.1:{self.port}", *flags]
        if kubeconfig is not None:
            command += ["--kubeconfig", kubeconfig]
        if policy is not None:
            self.write_policy(policy)
            command += ["--policy", self.policy_path]
        super().__init__(command, folder / f"slicefit-{self.port}.log", env)

    def is_ready(self):
        return self.client.is_ok("/readyz")

    def close(self):
        self.stop()

    def write_policy(self, policy):
        """Replaces the file in one step, as the kubelet does with a ConfigMap."""
        draft = self.policy_path.with_suffix(".new")
        draft.write_text(policy_text(policy))
        draft.replace(self.policy_path)

    def get(self, path):
        return self.client.request("GET", path)

    def post(self, path, body):
        """The JSON reply of a verb that must answer 200."""
        reply = self.client.request("POST", path, body)
        assert reply.status == 200, f"{path}: {reply.status} {reply.text}"
        return reply.json()

    def filter(self, pod, node_names):
        reply = self.post("/filter", {"Pod": pod, "Nodes": None, "NodeNames": node_names})
        assert not reply.get("FailedNodes"), "FailedNodes makes the scheduler loop"
        refused = reply.get("FailedAndUnresolvableNodes") or {}
        return Filtered(reply.get("NodeNames") or [], refused, reply.get("Error") or "")

    def objection(self, manifest, node_name):
        """Why a pod that need not exist would be refused there, or None. It leaves no hold."""
        pod = manifest | {"metadata": manifest["metadata"] | {"uid": str(uuid.uuid4())}}
        answer = self.filter(pod, [node_name])
        self.filter(pod, [])
        assert not answer.error and answer.passed + list(answer.refused) == [node_name], answer
        return answer.refused.get(node_name)

    def accepts(self, manifest, node_name):
        return self.objection(manifest, node_name) is None

    def prioritize(self, pod, node_names):
        """Every node's score, by name."""
        reply = self.post("/prioritize", {"Pod": pod, "Nodes": None, "NodeNames": node_names})
        return dict.fromkeys(node_names, 0) | {entry["Host"]: entry["Score"] for entry in reply}

    def bind(self, pod, node_name):
        """The error, which is empty on success."""
        metadata = pod["metadata"]
        request = {
            "PodName": metadata["name"],
            "PodNamespace": metadata["namespace"],
            "PodUID": metadata["uid"],
            "Node": node_name,
        }
        return self.post("/bind", request).get("Error") or ""

    def _end(self, signal_number):
        status = super()._end(signal_number)
        if status is not None:
            assert_no_sanitizer_report(self.log())
            expected = 0 if signal_number == signal.SIGTERM else -signal.SIGKILL
            assert status == expected, f"slicefit ended with status {status}:\n{self.log()[-4000:]}"
        return status
