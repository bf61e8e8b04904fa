{{- define "slicefit.selector" -}}
app.kubernetes.io/name: slicefit
{{- end }}

{{- define "slicefit.labels" -}}
{{ include "slicefit.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The metadata of an object that is in no namespace, and of one in the release's. */}}
{{- define "slicefit.clusterMetadata" -}}
name: slicefit
labels:
  {{- include "slicefit.labels" . | nindent 2 }}
{{- end }}

{{- define "slicefit.metadata" -}}
{{ include "slicefit.clusterMetadata" . }}
namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- define "slicefit.subjects" -}}
subjects:
- {kind: ServiceAccount, name: slicefit, namespace: {{ .Release.Namespace | quote }}}
{{- end }}

{{- define "slicefit.isOpenShift" -}}
{{ if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}true{{ end }}
{{- end }}

{{- define "slicefit.certificates" -}}
{{- if not .Values.admission.enabled -}}
none
{{- else if ne .Values.admission.certificates "auto" -}}
{{ .Values.admission.certificates }}
{{- else -}}
{{ include "slicefit.isOpenShift" . | empty | ternary "chart" "openshift" }}
{{- end }}
{{- end }}

{{/* Vendors add to the version, as in v1.33.5-eks-113cf36, and no such image exists. */}}
{{- define "slicefit.schedulerTag" -}}
{{ .Values.scheduler.image.tag | default (regexFind "^v[0-9]+[.][0-9]+[.][0-9]+" .Capabilities.KubeVersion.Version) }}
{{- end }}

{{- define "slicefit.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* A regular expression for every annotation that asks for a GPU, whoever defined it. */}}
{{- define "slicefit.gpuKeys" -}}
^((?i:slicefit[.]io/)|nvidia[.]com/container[.]|gpu-(memory|fraction)([.]limit)?$|gpu-fraction-(num-devices|container-name)$|kai[.]scheduler/container[.].*[.]portion[.]limit$)
{{- end }}

{{/* These three are CEL. */}}
{{- define "slicefit.isAnnotated" -}}
{{ .object }}.?metadata.?annotations.orValue({}).exists(key, key.matches('
{{- .root.Values.admission.foreignAnnotations | ternary (include "slicefit.gpuKeys" .) "^(?i:slicefit[.]io/)" }}'))
{{- end }}

{{- define "slicefit.requestsGPU" -}}
({{ . }}.spec.containers + {{ . }}.spec.?initContainers.orValue([])).exists(container,
  container.?resources.?limits.orValue({}).exists(name, name.matches('^nvidia[.]com/(gpu|mig-)')))
{{- end }}

{{- define "slicefit.namesNoOtherScheduler" -}}
{{ . }}.spec.?schedulerName.orValue('') in ['', 'default-scheduler', 'slicefit']
{{- end }}
