# One cluster for serving, training and notebooks, each on nodes of its own.
# Label nodes with: kubectl label node NAME example.com/pool=serving
apiVersion: slicefit.io/v1
kind: Policy
pools:
- name: serving
  nodeSelector: {example.com/pool: serving}
  namespaces: [serving]
  modes: [mig, whole]
  hourlyCost: 3.90
  memory:
    maxFill: 90%
- name: training
  nodeSelector: {example.com/pool: training}
  modes: [whole]
  hourlyCost: 6.50
  tolerations:
  - {key: example.com/training, operator: Exists, effect: NoSchedule}
  scoring:
    strategy: pack      # keeps whole nodes free for multi-GPU jobs
- name: notebooks
  nodeSelector: {example.com/pool: notebooks}
  modes: [time-slicing, mps]
  hourlyCost: 1.00
  memory:
    overcommit: 1.5
  preemption:
    enabled: false
namespaces:
  serving:
    isolation: hardware
  training:
    modes: [whole]
  notebooks:
    isolation: none
    memory: 4Gi
    quota: 96Gi
  "*":
    quota: 40Gi
