# The pod that KServe makes of kserve-mig.yaml, in outline, to try without KServe.
apiVersion: v1
kind: Pod
metadata:
  name: summarizer-predictor
  labels:
    serving.kserve.io/inferenceservice: summarizer
  annotations:
    slicefit.io/memory: 19Gi
spec:
  containers:
  - name: kserve-container
    image: kserve/huggingfaceserver:latest-gpu
    args: [--model_name=summarizer, --model_id=Qwen/Qwen2.5-7B-Instruct]
    resources:
      requests: {cpu: "2", memory: 24Gi}
      limits: {memory: 24Gi, nvidia.com/mig-3g.20gb: "1"}
