# A notebook on a time-sliced T4. Nothing enforces its 4Gi, which `isolation: none` accepts, but
# slicefit keeps the notebooks on one card from declaring more than it has.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: notebook
spec:
  serviceName: notebook
  selector:
    matchLabels: {app: notebook}
  template:
    metadata:
      labels: {app: notebook}
      annotations:
        slicefit.io/memory: 4Gi
        slicefit.io/models: T4
        slicefit.io/isolation: none
    spec:
      containers:
      - name: notebook
        image: quay.io/jupyter/pytorch-notebook:cuda12-latest
        resources:
          requests: {cpu: 500m, memory: 2Gi}
