{{- if eq (include "slicefit.certificates" .) "cert-manager" -}}
{{- if not .Values.admission.issuerRef -}}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "slicefit.metadata" . | nindent 2 }}
spec:
  selfSigned: {}
---
# An authority that outlasts the certificates, so that old and new are both trusted while the
# kubelet swaps them.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: slicefit-ca
  namespace: {{ .Release.Namespace | quote }}
spec:
  isCA: true
  commonName: slicefit-ca
  duration: 87600h
  secretName: slicefit-ca
  issuerRef: {kind: Issuer, name: slicefit}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: slicefit-ca
  namespace: {{ .Release.Namespace | quote }}
spec:
  ca: {secretName: slicefit-ca}
---
{{ end -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "slicefit.metadata" . | nindent 2 }}
spec:
  secretName: slicefit-webhook
  dnsNames: [slicefit.{{ .Release.Namespace }}.svc]
  issuerRef: {{ .Values.admission.issuerRef | default (dict "kind" "Issuer" "name" "slicefit-ca") | toJson }}
{{- end }}
