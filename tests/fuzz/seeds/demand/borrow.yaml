apiVersion: slicefit.io/v1
kind: Demand
gpu: [NVIDIA-A30, NVIDIA-H200]
borrow: true
windows: [a, b]
workloads:
- {name: x, engines: [jpeg], instances: {a: 3, b: 1}}
- {name: y, profile: [2g.12gb, 2g.35gb], instances: {b: 5}}
