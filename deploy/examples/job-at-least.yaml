# A Job that wants at least 9Gi. It gets the smallest free device that holds that much.
apiVersion: batch/v1
kind: Job
metadata:
  name: at-least-9gi
spec:
  template:
    metadata:
      annotations:
        slicefit.io/memory: 9Gi
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: nvcr.io/nvidia/cuda:12.8.1-base-ubuntu24.04
        command: [nvidia-smi, -L]
