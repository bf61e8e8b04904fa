apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "slicefit.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "slicefit.clusterMetadata" . | nindent 2 }}
rules:
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
# A patch wakes a waiting pod.
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch]}
- {apiGroups: [""], resources: [pods/binding, pods/eviction, events], verbs: [create]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
# Before it binds a pod with claims of its own, it checks that no other claim has their devices.
- {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list]}
- {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get, list, patch]}
- {apiGroups: [resource.k8s.io], resources: [resourceclaims/status, resourceclaims/binding], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "slicefit.clusterMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: slicefit}
{{ include "slicefit.subjects" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "slicefit.metadata" . | nindent 2 }}
rules:
# Holders.
- {apiGroups: [""], resources: [pods], verbs: [create, delete]}
# Holds on devices, and reminders.
- {apiGroups: [""], resources: [limitranges], resourceNames: [slicefit-devices], verbs: [get, patch]}
- {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [create, delete]}
# kube-scheduler renews the Lease, and slicefit reads it.
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [slicefit], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "slicefit.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: slicefit}
{{ include "slicefit.subjects" . }}
{{- range list "kube-scheduler" "volume-scheduler" }}
---
# Kubernetes keeps this role in step with what its own version of kube-scheduler needs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slicefit-{{ . }}
  labels:
    {{- include "slicefit.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:{{ . }}"}
{{ include "slicefit.subjects" $ }}
{{- end }}
