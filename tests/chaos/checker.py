"""Judges slicefit by what the API server holds, and nothing else.

It does its own arithmetic from node labels, pod specs and the keys that the GPU Fractioning
operator reads. It never asks slicefit, nor reads its placement record. It knows these offers: the
cards of dedicated nodes, cards behind holders, time-sliced cards, MIG slices, and whole cards.
"""

import http.client
import json
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cache
from urllib.parse import urlsplit

OPERATOR = "nvidia.com/container.app."
# Only the checker reads this: the cards of a node where slicefit must learn them from holders. Such
# a node is tainted against all pods but those that name it.
CARDS_TO_HOLD = "example/cards"
URGENT = "urgent"  # the class of the workloads that nothing outranks
CLOSED = "example/closed"  # a taint that no pod tolerates
RECUT = "recut"  # the node, and the namespace, that recuts.py judges
DRA = "dra"  # the same, for claims.py
MOVE = "a move"
_ON_THE_BOOKS = f"metadata.namespace!={RECUT},metadata.namespace!={DRA}"


@dataclass(frozen=True)
class Device:
    name: str
    node: str
    resource: str | None  # None for a card that is named in annotations
    mib: int
    slots: float
    is_shared: bool  # otherwise it stands for `slots` devices, each of `mib`
    needs_holder: bool = False
    cards: int = 1  # that share the slots of a time-sliced resource


@dataclass
class Pod:
    name: str
    namespace: str
    node: str | None
    only_on: str | None
    resource: str | None
    wants: dict
    granted: dict
    is_holder: bool
    held_card: str | None
    is_urgent: bool
    is_terminating: bool
    owner: str | None  # a ReplicaSet
    card: int | None = None  # which of a time-sliced resource's cards it got

    @staticmethod
    def of(manifest):
        metadata, spec = manifest["metadata"], manifest["spec"]
        annotations = metadata.get("annotations", {})
        return Pod(
            metadata["name"],
            metadata["namespace"],
            spec.get("nodeName"),
            spec.get("nodeSelector", {}).get("kubernetes.io/hostname"),
            next(iter(spec["containers"][0]["resources"].get("limits", {})), None),
            _under("slicefit.io/", annotations),
            _under(OPERATOR, annotations),
            "slicefit.io/holder" in metadata.get("labels", {}),
            _card_reported(manifest),
            spec.get("priorityClassName") == URGENT,
            "deletionTimestamp" in metadata,
            next((owner["name"] for owner in metadata.get("ownerReferences", [])), None),
        )

    @property
    def count(self):
        return int(self.wants.get("count", 1))

    @property
    def mode(self):
        return self.wants.get("modes", "time-slicing")

    @property
    def device_names(self):
        if self.resource:
            return {f"{self.node}/{self.resource}"}
        return {name.rpartition("=")[2] for name in self.granted.get("gpus.devices", "").split(",")}

    def need_mib(self, device):
        if "fraction" in self.wants:
            parts, whole = self.wants["fraction"].split("/")
            return device.mib * int(parts) // int(whole)
        return _mib(self.wants["memory"])

    def charge_mib(self, device):
        return self.need_mib(device) if device.is_shared else device.mib


def _card_reported(manifest):
    for step in manifest.get("status", {}).get("initContainerStatuses", []):
        words = step["state"].get("terminated", {}).get("message", "").split()
        if words and "deletionTimestamp" not in manifest["metadata"]:
            return words[0]
    return None


def _is_closed(node):
    taints = node["spec"].get("taints", [])
    return node["spec"].get("unschedulable") or any(taint["key"] == CLOSED for taint in taints)


def _under(prefix, annotations):
    return {key[len(prefix) :]: text for key, text in annotations.items() if key.startswith(prefix)}


@cache
def _mib(text):
    return int(text[:-2]) * {"Mi": 1, "Gi": 1024}[text[-2:]]


def _devices_of(node, reserved_mib):
    name = node["metadata"]["name"]
    labels = node["metadata"]["labels"]
    annotations = node["metadata"].get("annotations", {})
    needs_holder = CARDS_TO_HOLD in annotations
    if cards := annotations.get(CARDS_TO_HOLD if needs_holder else "slicefit.io/cards"):
        mib = int(labels["nvidia.com/gpu.memory"]) - reserved_mib
        return [
            Device(card, name, None, mib, float("inf"), True, needs_holder)
            for card in cards.split(",")
        ]
    devices = []
    for resource, units in node["status"]["allocatable"].items():
        if resource.startswith("nvidia.com/"):
            is_shared = labels[f"{resource}.sharing-strategy"] == "time-slicing"
            mib = int(labels[f"{resource}.memory"]) - reserved_mib * is_shared
            device = Device(f"{name}/{resource}", name, resource, mib, int(units), is_shared)
            cards = int(labels[f"{resource}.count"]) if is_shared else 1
            devices.append(replace(device, cards=cards))
    return devices


class Books:
    """Who is on each device at one moment. It gives a card to each replica that has none yet."""

    def __init__(self, devices, quotas_mib, pods, closed_nodes=()):
        self.devices = devices
        self.quotas_mib = quotas_mib
        self.closed_nodes = closed_nodes
        self.waiting = [pod for pod in pods if not pod.node]
        self.running = [pod for pod in pods if pod.node and not pod.is_holder]
        self.held_cards = {
            pod.held_card for pod in pods if pod.is_holder and not pod.is_terminating
        }
        self.tenants = defaultdict(list)
        self.charged_mib = Counter()
        self.faults = []
        for pod in sorted(self.running, key=lambda pod: pod.card is None):
            self._book(pod)
        self._judge()

    def fits(self, pod):
        return bool(self._find_room(pod))

    def fits_by_preempting(self, pod):
        if not pod.is_urgent:
            return False
        staying = [other for other in self.running if other.is_urgent]
        cleared = Books(self.devices, self.quotas_mib, staying, self.closed_nodes)
        # No pod preempts to get under a quota.
        cleared.charged_mib = self.charged_mib
        return cleared.fits(pod)

    def could_have_stayed(self, victim):
        return all(self._has_room(self.devices[name], victim) for name in victim.device_names)

    def unheld_cards(self):
        """Those that have tenants and no holder."""
        cards = {name for name, pods in self.tenants.items() if pods}
        return {name for name in cards if self.devices[name].needs_holder} - self.held_cards

    def pencil_in(self, pod):
        """Books a pod where it might go. False if it fits nowhere."""
        for device in (devices := self._find_room(pod)):
            self._charge(pod, device)
        return bool(devices)

    def _find_room(self, pod):
        quota_mib = self.quotas_mib.get(pod.namespace, float("inf"))
        left_mib = quota_mib - self.charged_mib[pod.namespace]
        by_node = defaultdict(list)
        for device in self.devices.values():
            is_affordable = pod.count * pod.charge_mib(device) <= left_mib
            if self._can_reach(device, pod) and self._has_room(device, pod) and is_affordable:
                by_node[device.node].append(device)
                if len(by_node[device.node]) == pod.count:
                    return by_node[device.node]
        return []

    def _can_reach(self, device, pod):
        allowed = (device.node,) if device.needs_holder else (device.node, None)
        is_open = device.node not in self.closed_nodes
        return is_open and device.resource == pod.resource and pod.only_on in allowed

    def _has_room(self, device, pod):
        """On several cards, that is beside the largest neighbours that a pod could get."""
        tenants = self.tenants[device.name]
        needs_mib = sorted((each.need_mib(device) for each in [*tenants, pod]), reverse=True)
        neighbours = len(tenants) // device.cards
        load_mib = sum(needs_mib[: neighbours + 1]) if device.is_shared else pod.need_mib(device)
        if len(tenants) >= device.slots or load_mib > device.mib:
            return False
        return all(_may_share(pod, tenant) for tenant in tenants)

    def _loads_mib(self, device):
        """For each card, the needs of its tenants."""
        tenants = self.tenants[device.name]
        return [
            [pod.need_mib(device) for pod in tenants if device.cards == 1 or pod.card == card]
            for card in range(device.cards)
        ]

    def _book(self, pod):
        names = pod.device_names
        devices = [self.devices[name] for name in names if name in self.devices]
        if [device.node for device in devices] != [pod.node] * pod.count:
            self.faults.append(f"wrong grant: {pod.name} on {pod.node} has {names}")
        for device in devices:
            if pod.need_mib(device) > device.mib or not (pod.resource or _is_as_asked(pod, device)):
                self.faults.append(f"wrong grant: {pod} on {device}")
            if device.cards > 1 and pod.card is None:
                # NVIDIA's plugin takes a card with the fewest replicas in use: here the fullest.
                ranks = [(len(needs), -sum(needs)) for needs in self._loads_mib(device)]
                pod.card = ranks.index(min(ranks))
            self._charge(pod, device)

    def _charge(self, pod, device):
        self.tenants[device.name].append(pod)
        self.charged_mib[pod.namespace] += pod.charge_mib(device)

    def _judge(self):
        for name, tenants in self.tenants.items():
            device = self.devices[name]
            used_mib = max(map(sum, self._loads_mib(device)))
            who = " ".join(pod.name for pod in tenants)
            if len(tenants) > device.slots or (device.is_shared and used_mib > device.mib):
                self.faults.append(f"over-committed: {name} has {used_mib} of {device.mib}: {who}")
            if not all(_may_share(tenants[0], pod) for pod in tenants):
                self.faults.append(f"two modes, or two teams in one MPS: {name}: {who}")
        for namespace, quota_mib in self.quotas_mib.items():
            if (charged_mib := self.charged_mib[namespace]) > quota_mib:
                self.faults.append(f"quota exceeded: {namespace} has {charged_mib} of {quota_mib}")


def _may_share(a, b):
    return a.mode == b.mode and (a.mode != "sm-sharing" or a.namespace == b.namespace)


def _is_as_asked(pod, device):
    granted_mib = _mib(pod.granted.get("gpu-memory.request", "0Mi"))
    mode = pod.granted.get("gpu-compute.mode", "time-slicing")
    return granted_mib == pod.need_mib(device) and mode == pod.mode


class Checker:
    """Follows every change to a pod, and judges the books after each binding or holder's change."""

    def __init__(self, plane, reserved_mib, quotas_mib):
        self._plane = plane
        self._quotas_mib = quotas_mib
        self.devices = {
            device.name: device
            for node in plane.api.list("Node")
            for device in _devices_of(node, reserved_mib)
        }
        self.faults = []
        self.bindings = 0
        self.holders = set()  # by name
        self.victims = {}  # by name, who made it leave
        self.evicted = {}  # those pods, by name
        self._lost_cards = set()
        self._pods = {}
        self._is_stopping = False
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._is_stopping = True

    def books(self):
        """As the watch last showed them."""
        assert self._thread.is_alive(), "the checker has crashed"
        return Books(self.devices, self._quotas_mib, list(map(replace, self._pods.copy().values())))

    def read_books(self):
        """As they are now."""
        api = self._plane.api
        closed = {node["metadata"]["name"] for node in api.list("Node") if _is_closed(node)}
        found = api.list("Pod", fieldSelector=_ON_THE_BOOKS)
        pods = [self._read(pod) for pod in found if not _has_finished(pod)]
        return Books(self.devices, self._quotas_mib, pods, closed)

    def lose(self, holder):
        """To be told before a holder is taken away. Its card is excused until `forget_losses`."""
        self._lost_cards.add(holder.held_card)

    def forget_losses(self):
        self._lost_cards.clear()

    def _read(self, manifest):
        known = self._pods.get(manifest["metadata"]["uid"])
        return replace(Pod.of(manifest), card=known and known.card)

    def _judge(self):
        books = Books(self.devices, self._quotas_mib, list(self._pods.values()))
        self.faults += books.faults
        self.faults += [f"no holder: {card}" for card in books.unheld_cards() - self._lost_cards]

    def _run(self):
        while not self._is_stopping:
            try:
                self._list_and_watch()
            except (OSError, http.client.HTTPException):
                time.sleep(0.1)

    def _get(self, query):
        connection = http.client.HTTPSConnection(
            urlsplit(self._plane.url).netloc, context=self._plane.ca.client_context()
        )
        token = self._plane.tokens["admin"]
        headers = {"Authorization": f"Bearer {token}", "Connection": "close"}
        connection.request(
            "GET", f"/api/v1/pods?fieldSelector={_ON_THE_BOOKS}&{query}", headers=headers
        )
        reply = connection.getresponse()
        if reply.status != 200:
            raise ConnectionError(reply.status)
        return reply

    def _list_and_watch(self):
        listed = json.load(self._get(""))
        found = {pod["metadata"]["uid"]: pod for pod in listed["items"] if not _has_finished(pod)}
        pods = {uid: self._read(pod) for uid, pod in found.items()}
        self.bindings += sum(self._is_newly_bound(uid, pod) for uid, pod in pods.items())
        self._pods = pods
        self._judge()

        for line in self._get(f"watch=1&resourceVersion={listed['metadata']['resourceVersion']}"):
            if self._is_stopping or not line.endswith(b"\n"):
                return
            event = json.loads(line)
            pod = event["object"]
            if event["type"] == "ERROR":
                return
            self._follow(pod, is_gone=event["type"] == "DELETED" or _has_finished(pod))

    def _follow(self, manifest, is_gone):
        pod = self._read(manifest)
        is_newly_bound = not is_gone and self._is_newly_bound(manifest["metadata"]["uid"], pod)
        if is_gone:
            self._pods.pop(manifest["metadata"]["uid"], None)
        else:
            self._pods[manifest["metadata"]["uid"]] = pod
        self.bindings += is_newly_bound
        if pod.is_holder:
            self.holders.add(pod.name)
        if is_newly_bound or pod.is_holder:
            self._judge()
        if (cause := _disruption_of(manifest)) and pod.name not in self.victims:
            is_orphan = bool(pod.device_names & self._lost_cards)
            self.evicted[pod.name] = pod
            self.victims[pod.name] = "a lost holder" if is_orphan else cause
            if cause == MOVE:
                self._judge_move(pod)
            elif (pod.is_holder or pod.is_urgent) and not is_orphan:
                self.faults.append(f"wrong victim: nothing outranks {pod.name}")

    def _judge_move(self, pod):
        if not pod.owner or pod.wants.get("movable") == "false":
            self.faults.append(f"wrong move: {pod.name} may not move")

    def _is_newly_bound(self, uid, pod):
        known = self._pods.get(uid)
        return bool(pod.node) and not pod.is_holder and not (known and known.node)


def _disruption_of(manifest):
    conditions = {each["type"]: each for each in manifest["status"].get("conditions", [])}
    cause = conditions.get("DisruptionTarget", {}).get("reason")
    is_marked = conditions.get("slicefit.io/Moving", {}).get("status") == "True"
    return MOVE if cause and is_marked else cause


def _has_finished(manifest):
    return manifest["status"].get("phase") in ("Succeeded", "Failed")
