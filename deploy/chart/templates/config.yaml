apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "slicefit.metadata" . | nindent 2 }}
data:
  policy.yaml: |
    {{- merge (dict "apiVersion" "slicefit.io/v1" "kind" "Policy") .Values.policy | toYaml | nindent 4 }}
  scheduler.yaml: |
    {{- include "slicefit.schedulerConfig" . | nindent 4 }}
