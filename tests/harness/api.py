"""The Kubernetes API, by kind and name."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

from harness.web import Client

_GROUPS = {
    "v1": "Node Pod Namespace Event ConfigMap Secret Service ServiceAccount ResourceQuota"
    " LimitRange",
    "apps/v1": "Deployment ReplicaSet StatefulSet DaemonSet",
    "batch/v1": "Job CronJob",
    "policy/v1": "PodDisruptionBudget",
    "coordination.k8s.io/v1": "Lease",
    "node.k8s.io/v1": "RuntimeClass",
    "resource.k8s.io/v1": "DeviceClass ResourceSlice ResourceClaim ResourceClaimTemplate",
    "scheduling.k8s.io/v1": "PriorityClass",
    "rbac.authorization.k8s.io/v1": "Role RoleBinding ClusterRole ClusterRoleBinding",
    "admissionregistration.k8s.io/v1": "MutatingWebhookConfiguration ValidatingWebhookConfiguration"
    " ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
}
_VERSIONS = {kind: version for version, kinds in _GROUPS.items() for kind in kinds.split()}


class ApiError(Exception):
    def __init__(self, request, reply):
        super().__init__(f"{request}: {reply.status} {reply.text}")
        self.status = reply.status


class Api(Client):
    """Kinds are spelt as in manifests. `namespace=None` lists across all namespaces."""

    def __init__(self, url, tls, token=None):
        super().__init__(url, tls, {"Authorization": f"Bearer {token}"} if token else None)
        self._resources = {}

    def call(self, method, path, body=None, headers=None):
        reply = self.request(method, path, body, headers)
        if reply.status >= 300:
            raise ApiError(f"{method} {path}", reply)
        return reply.json()

    def path(self, kind, name=None, namespace="default", subresource=None, version=None):
        version = version or _VERSIONS[kind]
        root = "/api/v1" if version == "v1" else f"/apis/{version}"
        if (version, kind) not in self._resources:
            for resource in self.call("GET", root)["resources"]:
                if "/" not in resource["name"]:
                    self._resources[version, resource["kind"]] = resource
        resource = self._resources[version, kind]
        scope = f"namespaces/{namespace}" if resource["namespaced"] and namespace else None
        return "/".join(filter(None, [root, scope, resource["name"], name, subresource]))

    def create(self, manifest, **query):
        namespace = manifest["metadata"].get("namespace", "default")
        path = self.path(manifest["kind"], namespace=namespace, version=manifest.get("apiVersion"))
        return self.call("POST", f"{path}?{urlencode(query)}", manifest)

    def create_all(self, manifests):
        """Creates them at once, in no fixed order."""
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(self.create, manifests))

    def get(self, kind, name, namespace="default"):
        """None if there is no such object."""
        try:
            return self.call("GET", self.path(kind, name, namespace))
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def list(self, kind, namespace=None, **query):
        path = self.path(kind, namespace=namespace)
        return self.call("GET", f"{path}?{urlencode(query)}")["items"]

    def patch(self, kind, name, patch, namespace="default", subresource=None):
        """A merge patch: None removes a key, and a list replaces a list."""
        path = self.path(kind, name, namespace, subresource)
        return self.call("PATCH", path, patch, {"Content-Type": "application/merge-patch+json"})

    def delete(self, kind, name, namespace="default", grace_s=0):
        """With a grace period a bound pod stays Terminating, since no kubelet runs."""
        options = {"gracePeriodSeconds": grace_s}
        return self.call("DELETE", self.path(kind, name, namespace), options)
