apiVersion: slicefit.io/v1
kind: Policy
replicas: {allocation: any, allowMultiple: true}
fractions: {runtimeClass: "", trust: cluster}
gpus:
- name: Example-24GB
  aliases: [example]
  memory: 24Gi
  engines: [copy, jpeg]
  computeSlices: 4
  memorySlices: 4
  profiles:
  - {name: 2g.12gb+me, memory: 11968Mi, memorySlices: 2, starts: [0, 2], engines: [copy]}
- {name: NVIDIA-A30, memorySlices: 4, memory: 24000Mi}
- {name: Example-B, like: NVIDIA-A30, inferred: [memory, profiles]}
