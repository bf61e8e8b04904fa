"""Judges the use of DRA devices by the API server's history of pods and claims, and nothing else.

It knows where each device lies from its name alone, and never reads a placement record.
"""

import json

from harness import dra, pods


def faults_in(events):
    """Takes (type, object) pairs, in the order in which they were stored."""
    stored = {"Pod": {}, "ResourceClaim": {}}
    faults = []
    for change, found in events:
        key = found["metadata"].get("namespace"), pods.name_of(found)
        stored[found["kind"]].pop(key, None)
        if change != "DELETED":
            stored[found["kind"]][key] = found
        faults += faults_now(stored["Pod"], stored["ResourceClaim"])
    return sorted(set(faults))


def faults_now(all_pods, claims):
    users = {}
    for (namespace, name), pod in all_pods.items():
        if not pods.node_of(pod) or "resourceClaims" not in pod["spec"] or pods.is_finished(pod):
            continue
        claim = claims.get((namespace, pod["spec"]["resourceClaims"][0]["resourceClaimName"]))
        devices = dra.devices_of(claim)
        if {node for node, _ in devices} != {pods.node_of(pod)}:
            yield f"no device: {name} is on {pods.node_of(pod)}, and its claim has {devices}"
        for node, device in devices:
            card, memory_slices = dra.place_of(device)
            for index in memory_slices:
                if (other := users.setdefault((node, card, index), name)) != name:
                    yield f"overlap: {' and '.join(sorted([name, other]))}"


class History:
    """Everything that happens to pods and claims after it is made."""

    def __init__(self, api):
        self._api = api
        self._paths = [api.path(kind, namespace=None) for kind in ("Pod", "ResourceClaim")]
        self._versions = [
            api.call("GET", path)["metadata"]["resourceVersion"] for path in self._paths
        ]

    def events(self):
        found = []
        for path, version in zip(self._paths, self._versions, strict=True):
            query = f"watch=1&timeoutSeconds=1&resourceVersion={version}"
            found += map(json.loads, self._api.request("GET", f"{path}?{query}").text.splitlines())
        assert all(event["type"] != "ERROR" for event in found), "the history is incomplete"
        # Both kinds are in one etcd here, so their versions can be compared.
        found.sort(key=lambda event: int(event["object"]["metadata"]["resourceVersion"]))
        return [(event["type"], event["object"]) for event in found]

    def faults(self):
        events = self.events()
        assert any(found["kind"] == "Pod" and pods.node_of(found) for _, found in events)
        return faults_in(events)
