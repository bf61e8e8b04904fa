kind: Node
metadata:
  name: a
  labels: {nvidia.com/gpu.product: Tesla-T4, nvidia.com/gpu.memory: "15360", nvidia.com/gpu.count: "2", nvidia.com/gpu.replicas: "4"}
status: {allocatable: {cpu: "8", memory: 64Gi, pods: "110", nvidia.com/gpu: "8"}}
---
kind: Node
metadata:
  name: b
  labels: {nvidia.com/gpu.product: Tesla-T4, nvidia.com/gpu.memory: "15360", gpu-fractioning.kai.scheduler/nvidia-driver-version.major: "615"}
  annotations: {slicefit.io/cards: "GPU-a,GPU-b=8Gi"}
spec: {taints: [{key: dedicated, effect: NoSchedule}]}
status: {allocatable: {cpu: "8", memory: 64Gi, pods: "110"}}
---
kind: Pod
metadata: {name: p, annotations: {slicefit.io/memory: 6Gi}}
spec: {nodeName: a, containers: [{name: c, resources: {limits: {cpu: "7", nvidia.com/gpu: "1"}}}]}
---
kind: Pod
metadata:
  name: q
  annotations: {nvidia.com/container.c.gpu-memory.request: 4000Mi, nvidia.com/container.c.gpus.devices: GPU-a}
spec: {nodeName: b, runtimeClassName: nvidia, containers: [{name: c}]}
