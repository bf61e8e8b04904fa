{{- define "slicefit.webhookMetadata" -}}
{{ include "slicefit.clusterMetadata" . }}
annotations:
  # Otherwise AKS rewrites each namespaceSelector, and the next server-side apply conflicts.
  admissions.enforcer/disabled: "true"
  {{- if eq (include "slicefit.certificates" .) "cert-manager" }}
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/slicefit
  {{- else if eq (include "slicefit.certificates" .) "openshift" }}
  service.beta.openshift.io/inject-cabundle: "true"
  {{- end }}
{{- end }}

{{/* The namespaces of admission.namespaceSelector that also meet these expressions. */}}
{{- define "slicefit.namespaces" -}}
{{- $selector := .root.Values.admission.namespaceSelector -}}
namespaceSelector:
  {{- with $selector.matchLabels }}
  matchLabels: {{ toJson . }}
  {{- end }}
  matchExpressions:
  {{- range concat .expressions ($selector.matchExpressions | default list) }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "slicefit.webhookClient" -}}
admissionReviewVersions: [v1]
clientConfig:
  service: {name: slicefit, namespace: {{ .root.Release.Namespace | quote }}, port: {{ .root.Values.admission.port }}, path: {{ .path }}}
  {{- with .ca }}
  caBundle: {{ . }}
  {{- end }}
{{- end }}

{{- define "slicefit.podWebhook" -}}
{{ include "slicefit.webhookClient" . }}
rules:
- {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
# An admission counts against the room that is left, for a few seconds.
sideEffects: NoneOnDryRun
# Sidecars that a later webhook injects must be kept from the cards too.
reinvocationPolicy: IfNeeded
{{- end }}

{{- if .Values.admission.enabled }}
{{- $certificates := include "slicefit.certificates" . }}
{{- $selector := .Values.admission.namespaceSelector }}
{{- $foreign := .Values.admission.foreignAnnotations }}
{{- $every := .Values.admission.everyGPUPod }}
{{- $notOwn := dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" (list .Release.Namespace "kube-system") }}
{{- $ca := "" }}
{{- if eq $certificates "chart" }}
{{- /* An upgrade keeps the certificate that the running pods serve. */}}
{{- $secret := (lookup "v1" "Secret" .Release.Namespace "slicefit-webhook").data | default dict }}
{{- if not (hasKey $secret "ca.crt") }}
{{- $host := printf "slicefit.%s.svc" .Release.Namespace }}
{{- $authority := genCA "slicefit-ca" 3650 }}
{{- $pair := genSignedCert "slicefit" nil (list $host) 3650 $authority }}
{{- $secret = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- end }}
{{- $ca = get $secret "ca.crt" }}
apiVersion: v1
kind: Secret
metadata:
  name: slicefit-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "slicefit.labels" . | nindent 4 }}
type: kubernetes.io/tls
data:
  {{- toYaml $secret | nindent 2 }}
---
{{- end }}
apiVersion: v1
kind: Service
metadata:
  {{- include "slicefit.metadata" . | nindent 2 }}
  {{- if eq $certificates "openshift" }}
  annotations: {service.beta.openshift.io/serving-cert-secret-name: slicefit-webhook}
  {{- end }}
spec:
  selector:
    {{- include "slicefit.selector" . | nindent 4 }}
  ports:
  - {name: webhook, port: {{ .Values.admission.port }}, targetPort: webhook}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "slicefit.webhookMetadata" . | nindent 2 }}
webhooks:
# Without the webhook such a pod would run with no GPU, so it is better not created.
- name: annotated.pods.slicefit.io
  failurePolicy: Fail
  timeoutSeconds: 10
  {{- include "slicefit.podWebhook" (dict "root" . "ca" $ca "path" "/admit") | nindent 2 }}
  namespaceSelector: {{ toJson $selector }}
  matchConditions:
  - name: names-no-other-scheduler
    expression: {{ include "slicefit.namesNoOtherScheduler" "object" }}
  # A pod that only brings claims is handed to the default scheduler, so that just one allocates.
  - name: says-what-it-needs
    expression: |-
      (has(object.spec.resourceClaims) && object.spec.?schedulerName.orValue('').startsWith('slicefit')) ||
      {{- include "slicefit.saysWhatItNeeds" (dict "object" "object" "foreign" $foreign) | nindent 6 }}
{{- range $scope := list "gpu-pods" "all-pods" }}
{{- $isEverywhere := and $every (eq $scope "gpu-pods") }}
{{- $optedIn := dict "key" "slicefit.io/schedule" "operator" "In" "values" (list $scope) }}
{{- if $isEverywhere }}
# Without the webhook such a pod would escape the policy.
{{- else }}
# Without the webhook such a pod goes to the default scheduler, as it did before.
{{- end }}
- name: {{ $scope }}.slicefit.io
  failurePolicy: {{ if $isEverywhere }}Fail{{ else }}Ignore{{ end }}
  timeoutSeconds: {{ if $isEverywhere }}10{{ else }}3{{ end }}
  {{- include "slicefit.podWebhook" (dict "root" $ "ca" $ca "path" "/admit/opted-in") | nindent 2 }}
  {{- include "slicefit.namespaces" (dict "root" $ "expressions" (empty $isEverywhere | ternary (list $optedIn $notOwn) (list $notOwn))) | nindent 2 }}
  matchConditions:
  - name: names-no-other-scheduler
    expression: {{ include "slicefit.namesNoOtherScheduler" "object" }}
  # It skips every scheduler, and the GPU Operator checks new nodes with such pods.
  - name: names-no-node
    expression: "!has(object.spec.nodeName)"
  - name: does-not-say-what-it-needs
    expression: |-
      !({{ include "slicefit.saysWhatItNeeds" (dict "object" "object" "foreign" true) | indent 6 | trim }})
  {{- if eq $scope "gpu-pods" }}
  - name: requests-a-gpu
    expression: |-
      {{- include "slicefit.requestsGPU" (dict "object" "object") | nindent 6 }}
  {{- end }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "slicefit.webhookMetadata" . | nindent 2 }}
webhooks:
{{- $takesGPUPods := $every | empty | ternary (dict "key" "slicefit.io/schedule" "operator" "In" "values" (list "gpu-pods" "all-pods")) $notOwn }}
{{- $leavesThem := merge (dict "operator" (eq $takesGPUPods.operator "In" | ternary "NotIn" "In")) $takesGPUPods }}
{{- range $isOptedIn := list false true }}
# This only tells people early, at kubectl apply, what each pod would be told later.
- name: {{ if $isOptedIn }}opted-in.{{ end }}workloads.slicefit.io
  failurePolicy: Ignore
  timeoutSeconds: 3
  sideEffects: None
  {{- include "slicefit.webhookClient" (dict "root" $ "ca" $ca "path" ($isOptedIn | ternary "/admit/opted-in" "/admit")) | nindent 2 }}
  {{- include "slicefit.namespaces" (dict "root" $ "expressions" (list ($isOptedIn | ternary $takesGPUPods $leavesThem))) | nindent 2 }}
  rules:
  {{- range $group, $resources := dict
    "apps" "deployments, statefulsets, daemonsets"
    "batch" "jobs, cronjobs"
    "serving.kserve.io" "inferenceservices"
    "ray.io" "rayclusters, rayjobs, rayservices"
    "kubeflow.org" "pytorchjobs, notebooks"
    "jobset.x-k8s.io" "jobsets"
    "leaderworkerset.x-k8s.io" "leaderworkersets" }}
  - {apiGroups: [{{ $group }}], apiVersions: ["*"], resources: [{{ $resources }}], operations: [CREATE, UPDATE]}
  {{- end }}
  matchConditions:
  - name: may-be-about-gpus
    expression: |-
      !(request.kind.group in ['apps', 'batch']) ||
      [has(object.spec.jobTemplate) ? object.spec.jobTemplate : object].exists(owner,
        [object, owner].exists(part,
          {{ include "slicefit.isAnnotated" (dict "object" "part" "foreign" $foreign) }}) ||
        {{- include "slicefit.saysWhatItNeeds" (dict "object" "owner.spec.template" "foreign" $foreign) | nindent 8 }} ||
        {{- include "slicefit.requestsGPU" (dict "object" "owner.spec.template") | nindent 8 }})
{{- end }}
# Another scheduler may have chosen the same DRA devices as slicefit's. Only slicefit's waits for this.
- name: allocations.slicefit.io
  failurePolicy: Fail
  timeoutSeconds: 30
  sideEffects: NoneOnDryRun
  {{- include "slicefit.webhookClient" (dict "root" . "ca" $ca "path" "/admit") | nindent 2 }}
  objectSelector:
    matchExpressions:
    - {key: slicefit.io/claim, operator: DoesNotExist}
  rules:
  - {apiGroups: [resource.k8s.io], apiVersions: [v1], resources: [resourceclaims/status], operations: [UPDATE]}
  matchConditions:
  - name: is-from-slicefits-scheduler
    expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:slicefit'
  - name: allocates
    expression: object.?status.?allocation.hasValue() && !oldObject.?status.?allocation.hasValue()
# The running replicas judge a new policy. One that is down must not keep it from being mended.
- name: policy.slicefit.io
  failurePolicy: Ignore
  timeoutSeconds: 3
  sideEffects: None
  {{- include "slicefit.webhookClient" (dict "root" . "ca" $ca "path" "/admit") | nindent 2 }}
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}
  matchConditions:
  # A later release may know keys that these replicas do not.
  - name: is-this-releases-policy
    expression: >-
      object.metadata.name == 'slicefit' &&
      object.metadata.?labels[?'app.kubernetes.io/version'].orValue('') in ['', '{{ .Chart.AppVersion }}']
{{- end }}
