# A model on a MIG slice. KServe picks its GPU image by the resource, before any webhook runs, so
# this names the slice itself. The annotation then keeps the pod off a slice that is too small.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: summarizer
  annotations:
    slicefit.io/memory: 19Gi
spec:
  predictor:
    model:
      modelFormat: {name: huggingface}
      storageUri: hf://Qwen/Qwen2.5-7B-Instruct
      resources:
        requests: {cpu: "2", memory: 24Gi}
        limits: {memory: 24Gi, nvidia.com/mig-3g.20gb: "1"}
