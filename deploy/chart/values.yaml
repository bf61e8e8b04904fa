# No slicefit image is published: build and push one (docs/install.md), and name it here.
image:
  repository: slicefit
  tag: ""                 # the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

# The policy file (docs/policy.md), without its apiVersion and kind. Running replicas reread it.
policy: {}

resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}

scheduler:
  image:
    repository: registry.k8s.io/kube-scheduler
    tag: ""               # the cluster's version
  resources:
    requests: {cpu: 100m, memory: 256Mi}

admission:
  enabled: true
  # A private GKE control plane reaches pods on 443 and 10250 only.
  port: 10250
  # Where the webhook's certificate comes from: chart, cert-manager or openshift.
  # auto is openshift there, and chart elsewhere.
  certificates: auto
  # For cert-manager, such as {kind: ClusterIssuer, name: internal-ca}. Self-signed if empty.
  issuerRef: {}
  # Also take pods that have only KAI's or the GPU Fractioning operator's annotations. Turn this
  # off if another webhook hands such pods to another scheduler.
  foreignAnnotations: true
  # Narrows the namespaces whose pods and workloads the webhook sees. Empty is all of them.
  namespaceSelector: {}

# The ValidatingAdmissionPolicy that keeps others from writing what slicefit grants.
guard:
  enabled: true
  trustedUsers: []        # user names that it lets through, besides slicefit

# The pods that keep a card out of the device plugin's pool, for enforced fractions.
holders:
  image: docker.io/library/debian:12-slim   # any with glibc and sh
  idleSeconds: 30

# Any UID but 0. Not used on OpenShift, which assigns its own.
runAsUser: 65534

podMonitor:
  enabled: false          # needs the Prometheus Operator
  labels: {}

nodeSelector: {kubernetes.io/os: linux}
tolerations: []
podAnnotations: {}
