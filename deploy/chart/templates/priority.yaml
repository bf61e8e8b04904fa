apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  {{- include "slicefit.clusterMetadata" . | nindent 2 }}
description: For slicefit and its holders. A holder that is preempted frees a card under its tenants.
value: 1000000000 # the highest that is not the system's
preemptionPolicy: Never
