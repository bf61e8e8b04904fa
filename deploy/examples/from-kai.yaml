# A manifest written for the KAI scheduler. Its annotations mean the same here. The one change is
# that `schedulerName: kai-scheduler` is gone: slicefit never takes another scheduler's pod.
apiVersion: v1
kind: Pod
metadata:
  name: half-a-gpu
  labels:
    kai.scheduler/queue: default-queue
  annotations:
    gpu-fraction: "0.5"
spec:
  containers:
  - name: main
    image: nvcr.io/nvidia/cuda:12.8.1-base-ubuntu24.04
    command: [sleep, infinity]
