# Lets OpenShift AI 3 users pick a MIG slice from the dashboard's menu. A profile sets resources,
# not annotations, so send each project's GPU pods to slicefit with:
#   oc label namespace PROJECT slicefit.io/schedule=gpu-pods
apiVersion: infrastructure.opendatahub.io/v1
kind: HardwareProfile
metadata:
  name: a100-19gi-slice
  namespace: redhat-ods-applications
  annotations:
    opendatahub.io/display-name: A100 slice, 19Gi
    opendatahub.io/description: A 3g.20gb MIG slice, isolated in hardware
    opendatahub.io/disabled: "false"
spec:
  identifiers:
  - {identifier: cpu, displayName: CPU, resourceType: CPU, minCount: 1, defaultCount: 2, maxCount: 8}
  - {identifier: memory, displayName: Memory, resourceType: Memory, minCount: 4Gi, defaultCount: 24Gi, maxCount: 64Gi}
  - {identifier: nvidia.com/mig-3g.20gb, displayName: GPU slice, resourceType: Accelerator, minCount: 1, defaultCount: 1, maxCount: 1}
  scheduling:
    type: Node
    node:
      tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
