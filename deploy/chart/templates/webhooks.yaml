{{- define "slicefit.webhookMetadata" -}}
{{ include "slicefit.clusterMetadata" . }}
{{- if eq (include "slicefit.certificates" .) "cert-manager" }}
annotations: {cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/slicefit}
{{- else if eq (include "slicefit.certificates" .) "openshift" }}
annotations: {service.beta.openshift.io/inject-cabundle: "true"}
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
{{- $podIsAnnotated := include "slicefit.isAnnotated" (dict "root" . "object" "object") }}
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
  - name: is-annotated
    expression: >-
      {{ $podIsAnnotated }}
{{- range $scope := list "gpu-pods" "all-pods" }}
{{- $optedIn := dict "key" "slicefit.io/schedule" "operator" "In" "values" (list $scope) }}
{{- $notOwn := dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" (list $.Release.Namespace "kube-system") }}
# Without the webhook such a pod goes to the default scheduler, as it did before.
- name: {{ $scope }}.slicefit.io
  failurePolicy: Ignore
  timeoutSeconds: 3
  {{- include "slicefit.podWebhook" (dict "root" $ "ca" $ca "path" "/admit/opted-in") | nindent 2 }}
  namespaceSelector:
    {{- with $selector.matchLabels }}
    matchLabels: {{ toJson . }}
    {{- end }}
    matchExpressions:
    {{- range concat (list $optedIn $notOwn) ($selector.matchExpressions | default list) }}
    - {{ toJson . }}
    {{- end }}
  matchConditions:
  - name: names-no-other-scheduler
    expression: {{ include "slicefit.namesNoOtherScheduler" "object" }}
  - name: has-no-gpu-annotation
    expression: >-
      !object.metadata.?annotations.orValue({}).exists(key, key.matches('{{ include "slicefit.gpuKeys" $ }}'))
  {{- if eq $scope "gpu-pods" }}
  - name: requests-a-gpu
    expression: |-
      {{- include "slicefit.requestsGPU" "object" | nindent 6 }}
  {{- end }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "slicefit.webhookMetadata" . | nindent 2 }}
webhooks:
# This only tells people early, at kubectl apply, what each pod would be told later.
- name: workloads.slicefit.io
  failurePolicy: Ignore
  timeoutSeconds: 3
  sideEffects: None
  {{- include "slicefit.webhookClient" (dict "root" . "ca" $ca "path" "/admit") | nindent 2 }}
  namespaceSelector: {{ toJson $selector }}
  rules:
  - {apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets, daemonsets], operations: [CREATE, UPDATE]}
  - {apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs], operations: [CREATE, UPDATE]}
  - {apiGroups: [serving.kserve.io], apiVersions: [v1beta1], resources: [inferenceservices], operations: [CREATE, UPDATE]}
  matchConditions:
  - name: is-about-gpus
    expression: |-
      request.kind.kind == 'InferenceService' ||
      [has(object.spec.jobTemplate) ? object.spec.jobTemplate : object].exists(owner,
        [object, owner, owner.spec.template].exists(part,
          {{ include "slicefit.isAnnotated" (dict "root" . "object" "part") }}) ||
        {{- include "slicefit.requestsGPU" "owner.spec.template" | nindent 8 }})
{{- end }}
