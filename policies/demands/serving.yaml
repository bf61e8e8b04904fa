# slicefit plan --demand policies/demands/serving.yaml
apiVersion: slicefit.io/v1
kind: Demand
gpu: NVIDIA-A100-SXM4-80GB
hourlyCost: 3.90
workloads:
- {name: svc, memory: 7.2G, maxFill: 80%, rate: 90, ratePerInstance: 18, maxUtilisation: 70%}
- {name: batch, profile: 3g.40gb, instances: 2}
