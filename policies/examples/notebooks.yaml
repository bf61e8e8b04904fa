# Notebooks: many small, mostly idle sessions, packed tightly so that empty nodes can scale down.
apiVersion: slicefit.io/v1
kind: Policy
scoring:
  strategy: pack
memory:
  overcommit: 1.5       # sessions seldom peak together; when they do, one runs out of memory
preemption:
  enabled: false        # an evicted notebook loses its user's state
namespaces:
  "*":
    isolation: none     # time-slice replicas will do
    memory: 4Gi         # for a session that does not say
    quota: 48Gi         # of GPU memory, for each namespace
