# It limits nothing. slicefit lists in its annotations the DRA devices that it holds for its pods.
# The API server caches every object of a policy's paramKind, and has these already.
apiVersion: v1
kind: LimitRange
metadata:
  name: slicefit-devices
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "slicefit.labels" . | nindent 4 }}
spec:
  limits: []
---
# Schedulers do not see each other's choices in time, so none may allocate a device that is held.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: slicefit-devices
  labels:
    {{- include "slicefit.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: LimitRange}
  matchConstraints:
    objectSelector:
      matchExpressions:
      - {key: slicefit.io/claim, operator: DoesNotExist}
    resourceRules:
    - {apiGroups: [resource.k8s.io], apiVersions: [v1], resources: [resourceclaims/status], operations: [UPDATE]}
    - {apiGroups: [""], apiVersions: [v1], resources: [limitranges], resourceNames: [slicefit-devices], operations: [UPDATE]}
  variables:
  - name: holds
    expression: params.metadata.?annotations.orValue({})
  - name: own
    expression: "'slicefit.io/hold-' + dyn(object).metadata.uid + '-'"
  # A search of each hold for each device would exceed CEL's cost limit.
  - name: held
    expression: |-
      variables.holds.map(key, !key.startsWith(variables.own), string(variables.holds[key])).join(' ').split(' ')
  - name: taken
    expression: |-
      dyn(oldObject).?status.?allocation.hasValue() ? [] :
      dyn(object).?status.?allocation.?devices.?results.orValue([]).filter(result, !result.?adminAccess.orValue(false))
        .map(result, result.driver + '/' + result.pool + '/' + result.device)
        .filter(device, device in variables.held)
  validations:
  - expression: size(variables.taken) == 0
    messageExpression: >-
      'the device ' + variables.taken[0] + ' is taken; the scheduler will try again. If this lasts, ' +
      'see that slicefit runs: it keeps the list in the LimitRange {{ .Release.Namespace }}/slicefit-devices'
  # By a dry run, slicefit learns that the API server has seen a hold.
  - expression: "!(object.metadata.?annotations[?'slicefit.io/probe'].orValue('') in variables.holds)"
    message: the hold is in force
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: slicefit-devices
  labels:
    {{- include "slicefit.labels" . | nindent 4 }}
spec:
  policyName: slicefit-devices
  validationActions: [Deny]
  paramRef:
    name: slicefit-devices
    namespace: {{ .Release.Namespace | quote }}
    parameterNotFoundAction: Allow
---
# That label exempts a claim from the policies on allocations.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: slicefit-claims
  labels:
    {{- include "slicefit.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [resource.k8s.io], apiVersions: [v1], resources: [resourceclaims], operations: [CREATE, UPDATE]}
  validations:
  - expression: |-
      request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:slicefit' ||
      object.metadata.?labels[?'slicefit.io/claim'] ==
      (oldObject == null ? optional.none() : oldObject.metadata.?labels[?'slicefit.io/claim'])
    message: only slicefit may write the label slicefit.io/claim; remove it from a copied manifest
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: slicefit-claims
  labels:
    {{- include "slicefit.labels" . | nindent 4 }}
spec:
  policyName: slicefit-claims
  validationActions: [Deny]
