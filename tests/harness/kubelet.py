"""A stand-in for the kubelet and the device plugin of a node with whole cards."""

import threading
from contextlib import suppress
from datetime import datetime, timezone

from harness.api import ApiError
from harness.control_plane import OWN_NAMESPACE
from harness.nodes import card_uuid
from harness.pods import GPU, name_of


class Kubelet:
    """Admits the node's pods, gives them cards, and removes those that are deleted.

    `sync` does that once; after `cluster.keep(kubelet)` it happens all the time.
    """

    interval_s = 0.05

    def __init__(self, api, node_name):
        self.api = api
        self.node_name = node_name
        count = int(api.get("Node", node_name)["status"]["allocatable"][GPU])
        self.cards = [card_uuid(node_name, index) for index in range(count)]
        self.given = {}  # pod UID to its cards
        self.rejected = []  # names of the pods that found no free card
        self._stopping = threading.Event()
        self._thread = None

    def __enter__(self):
        self._stopping.clear()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()

    def sync(self):
        live = [pod for pod in self.pods() if pod["status"]["phase"] not in ("Succeeded", "Failed")]
        uids = {pod["metadata"]["uid"] for pod in live}
        self.given = {uid: cards for uid, cards in self.given.items() if uid in uids}
        for pod in live:
            # The pod may have gone since the list.
            with suppress(ApiError):
                if "deletionTimestamp" in pod["metadata"]:
                    self.api.delete("Pod", name_of(pod), pod["metadata"]["namespace"])
                elif pod["metadata"]["uid"] not in self.given:
                    self._admit(pod)

    def report(self, pod, init_message):
        """Marks a pod as running, after init containers that left this termination message."""
        now = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
        ended = {"terminated": {"exitCode": 0, "reason": "Completed", "message": init_message}}
        self._set_status(
            pod,
            phase="Running",
            startTime=now,
            initContainerStatuses=_statuses(pod["spec"].get("initContainers", []), ended),
            containerStatuses=_statuses(pod["spec"]["containers"], {"running": {"startedAt": now}}),
        )

    def reject(self, pod):
        self.rejected.append(name_of(pod))
        self._set_status(pod, phase="Failed", reason="UnexpectedAdmissionError")

    def pods(self):
        return self.api.list("Pod", fieldSelector=f"spec.nodeName={self.node_name}")

    def holders(self):
        return self.api.list("Pod", OWN_NAMESPACE, fieldSelector=f"spec.nodeName={self.node_name}")

    def cards_given_to(self, pod):
        return self.given.get(pod["metadata"]["uid"])

    def _run(self):
        while not self._stopping.wait(self.interval_s):
            self.sync()

    def _admit(self, pod):
        limits = (each["resources"].get("limits", {}) for each in pod["spec"]["containers"])
        wanted = sum(int(limit.get(GPU, 0)) for limit in limits)
        taken = {card for cards in self.given.values() for card in cards}
        cards = [card for card in self.cards if card not in taken][:wanted]
        if len(cards) < wanted:
            self.reject(pod)
            return
        self.given[pod["metadata"]["uid"]] = cards
        try:
            self.report(pod, "".join(f"{card}\n" for card in cards))
        except Exception:
            del self.given[pod["metadata"]["uid"]]
            raise

    def _set_status(self, pod, **status):
        patch = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
        self.api.patch("Pod", name_of(pod), patch, pod["metadata"]["namespace"], "status")


def _statuses(containers, state):
    common = {"state": state, "ready": True, "restartCount": 0, "imageID": ""}
    return [common | {"name": each["name"], "image": each["image"]} for each in containers]
