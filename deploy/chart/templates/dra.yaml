{{- if (.Values.dra).enabled }}
{{- if not .Values.admission.enabled }}
{{- fail "dra.enabled needs admission.enabled: the webhook gives a pod its claim" }}
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slicefit-dra
  labels:
    {{- include "slicefit.labels" . | nindent 4 }}
rules:
- {apiGroups: [resource.k8s.io], resources: [resourceslices, devicetaintrules], verbs: [list, watch]}
- {apiGroups: [resource.k8s.io], resources: [deviceclasses], verbs: [get]}
- {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get, list, watch, create, patch, delete]}
# From Kubernetes 1.36, an allocation needs the second too.
- {apiGroups: [resource.k8s.io], resources: [resourceclaims/status, resourceclaims/binding], verbs: [update]}
# It labels and taints the nodes that it allocates on.
- {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slicefit-dra
  labels:
    {{- include "slicefit.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: slicefit-dra}
{{ include "slicefit.subjects" . }}
---
# Allocators do not see each other's choices in time, so a node's GPUs must have only one.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: slicefit-dra
  labels:
    {{- include "slicefit.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: Node}
  matchConstraints:
    # It is checked once for each such node, so slicefit's own claims are left out here.
    objectSelector:
      matchExpressions:
      - {key: slicefit.io/claim, operator: DoesNotExist}
    resourceRules:
    - {apiGroups: [resource.k8s.io], apiVersions: [v1], resources: [resourceclaims/status], operations: [UPDATE]}
  validations:
  - expression: |-
      oldObject.?status.?allocation.hasValue() ||
      !object.?status.?allocation.?devices.?results.orValue([]).exists(result,
        result.driver == 'gpu.nvidia.com' && result.pool == params.metadata.name &&
        !result.?adminAccess.orValue(false))
    messageExpression: >-
      'only slicefit allocates the GPUs of ' + params.metadata.name +
      '; ask for one by annotation, or keep the pod to other nodes'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: slicefit-dra
  labels:
    {{- include "slicefit.labels" . | nindent 4 }}
spec:
  policyName: slicefit-dra
  validationActions: [Deny]
  paramRef:
    selector:
      matchLabels: {slicefit.io/dra: "true"}
    parameterNotFoundAction: Allow
{{- end }}
