# Two replicas that each have 3Gi of a shared card, and may grow to 5Gi while it has room. The node
# needs the GPU Fractioning operator. A MIG slice would do too, but for `modes`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: embedder
spec:
  replicas: 2
  selector:
    matchLabels: {app: embedder}
  template:
    metadata:
      labels: {app: embedder}
      annotations:
        slicefit.io/memory: 3Gi
        slicefit.io/memory-limit: 5Gi
        slicefit.io/modes: time-slicing
        slicefit.io/isolation: memory
    spec:
      containers:
      - name: server
        image: nvcr.io/nvidia/cuda:12.8.1-base-ubuntu24.04
        command: [sleep, infinity]
