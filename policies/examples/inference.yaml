# Model servers: a neighbour must never be able to take their memory.
apiVersion: slicefit.io/v1
kind: Policy
scoring:
  strategy: least-stranded
memory:
  maxFill: 90%          # a model that needs 9.5Gi gets the next slice up, not a full 1g.10gb
  undeclared: refuse    # a time-slice replica has to say how much memory it needs
namespaces:
  "*":
    isolation: memory   # MIG, whole cards, MPS and enforced fractions; no bare time-slicing
