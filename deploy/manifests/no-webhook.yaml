# Written by `make manifests` from deploy/chart. See docs/install.md.
apiVersion: v1
kind: Namespace
metadata: {name: slicefit}
---
# Source: slicefit/templates/priority.yaml
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: slicefit
  labels:
    app.kubernetes.io/name: slicefit
    app.kubernetes.io/version: "0.1.0"
description: For slicefit and its holders. A holder that is preempted frees a card under its tenants.
value: 1000000000 # the highest that is not the system's
preemptionPolicy: Never
---
# Source: slicefit/templates/holds.yaml
# It limits nothing. slicefit lists in its annotations the DRA devices that it holds for its pods.
# The API server caches every object of a policy's paramKind, and has these already.
apiVersion: v1
kind: LimitRange
metadata:
  name: slicefit-devices
  namespace: "slicefit"
  labels:
    app.kubernetes.io/name: slicefit
    app.kubernetes.io/version: "0.1.0"
spec:
  limits: []
---
# Source: slicefit/templates/deployment.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: slicefit
  labels:
    app.kubernetes.io/name: slicefit
    app.kubernetes.io/version: "0.1.0"
  namespace: "slicefit"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: slicefit
---
# Source: slicefit/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: slicefit
  labels:
    app.kubernetes.io/name: slicefit
    app.kubernetes.io/version: "0.1.0"
  namespace: "slicefit"
---
# Source: slicefit/templates/config.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: slicefit
  labels:
    app.kubernetes.io/name: slicefit
    app.kubernetes.io/version: "0.1.0"
  namespace: "slicefit"
data:
  policy.yaml: |
    apiVersion: slicefit.io/v1
    kind: Policy
  scheduler.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    clientConnection:
      qps: 200
      burst: 400
    leaderElection:
      leaderElect: true
      resourceNamespace: "slicefit"
      resourceName: "slicefit"
    # A sample of the nodes can miss the only one that fits.
    percentageOfNodesToScore: 100
    profiles:
    - schedulerName: "slicefit"
      plugins:
        score:
          # Only what a pod or an admin asks for outranks slicefit: one point from these
          # (the stock weights times 101) beats its 100.
          disabled: [{name: "*"}]
          enabled:
          - {name: TaintToleration, weight: 303}
          - {name: NodeAffinity, weight: 202}
          - {name: PodTopologySpread, weight: 202}
          - {name: InterPodAffinity, weight: 202}
      pluginConfig:
      - name: PodTopologySpread
        args: {defaultingType: List, defaultConstraints: []}
      - name: InterPodAffinity
        args: {ignorePreferredTermsOfExistingPods: true}
    extenders:
    - urlPrefix: "http://127.0.0.1:8888"
      filterVerb: filter
      prioritizeVerb: prioritize
      bindVerb: bind
      preemptVerb: preempt
      weight: 1
      nodeCacheCapable: true
      httpTimeout: 15s
      # If true, a failed call would bind the pod with no GPU.
      ignorable: false
---
# Source: slicefit/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slicefit
  labels:
    app.kubernetes.io/name: slicefit
    app.kubernetes.io/version: "0.1.0"
rules:
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
# A patch wakes a waiting pod.
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch]}
- {apiGroups: [""], resources: [pods/binding, pods/eviction, events], verbs: [create]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
# Before it binds a pod with claims of its own, it checks that no other claim has their devices.
- {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list]}
- {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get, list, patch]}
- {apiGroups: [resource.k8s.io], resources: [resourceclaims/status, resourceclaims/binding], verbs: [patch]}
---
# Source: slicefit/templates/reports.yaml
# For people who run the read-only commands, such as status and explain.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slicefit-reports
  labels:
    app.kubernetes.io/name: slicefit
    app.kubernetes.io/version: "0.1.0"
rules:
- {apiGroups: [""], resources: [nodes, pods, namespaces], verbs: [get, list]}
# The installed policy.
- {apiGroups: [""], resources: [configmaps], resourceNames: [slicefit], verbs: [get, list]}
- {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets, replicasets], verbs: [get, list]}
- {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get, list]}
# Which pods the webhook takes.
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [slicefit], verbs: [get, list]}
# A Lease shows that a scheduler is at work.
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get, list]}
- {apiGroups: [resource.k8s.io], resources: [resourceslices, resourceclaims, deviceclasses, devicetaintrules], verbs: [get, list]}
---
# Source: slicefit/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slicefit
  labels:
    app.kubernetes.io/name: slicefit
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: slicefit}
subjects:
- {kind: ServiceAccount, name: slicefit, namespace: "slicefit"}
---
# Source: slicefit/templates/rbac.yaml
# Kubernetes keeps this role in step with what its own version of kube-scheduler needs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slicefit-kube-scheduler
  labels:
    app.kubernetes.io/name: slicefit
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kube-scheduler"}
subjects:
- {kind: ServiceAccount, name: slicefit, namespace: "slicefit"}
---
# Source: slicefit/templates/rbac.yaml
# Kubernetes keeps this role in step with what its own version of kube-scheduler needs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slicefit-volume-scheduler
  labels:
    app.kubernetes.io/name: slicefit
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:volume-scheduler"}
subjects:
- {kind: ServiceAccount, name: slicefit, namespace: "slicefit"}
---
# Source: slicefit/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: slicefit
  labels:
    app.kubernetes.io/name: slicefit
    app.kubernetes.io/version: "0.1.0"
  namespace: "slicefit"
rules:
# Holders.
- {apiGroups: [""], resources: [pods], verbs: [create, delete]}
# Holds on devices, and reminders.
- {apiGroups: [""], resources: [limitranges], resourceNames: [slicefit-devices], verbs: [get, patch]}
- {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [create, delete]}
# kube-scheduler renews the Lease, and slicefit reads it.
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [slicefit], verbs: [get, update]}
---
# Source: slicefit/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: slicefit
  labels:
    app.kubernetes.io/name: slicefit
    app.kubernetes.io/version: "0.1.0"
  namespace: "slicefit"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: slicefit}
subjects:
- {kind: ServiceAccount, name: slicefit, namespace: "slicefit"}
---
# Source: slicefit/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: slicefit
  labels:
    app.kubernetes.io/name: slicefit
    app.kubernetes.io/version: "0.1.0"
  namespace: "slicefit"
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: slicefit
  template:
    metadata:
      labels:
        app.kubernetes.io/name: slicefit
        app.kubernetes.io/version: "0.1.0"
      annotations:
        # kube-scheduler reads its configuration only once.
        checksum/scheduler: "c9338ca2ef8a5bf0c74c0fef85200bed4037ac329c58dbb0949d8952cbc0ad5b"
        kubectl.kubernetes.io/default-container: slicefit
    spec:
      serviceAccountName: slicefit
      priorityClassName: slicefit
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: slicefit
      containers:
      - name: slicefit
        image: "slicefit:0.1.0"
        imagePullPolicy: IfNotPresent
        args:
        - serve
        - --policy=/etc/slicefit/config/policy.yaml
        - --listen=127.0.0.1:8888
        - --probe-listen=[$(POD_IP)]:8080
        - --lease=slicefit/slicefit
        - --holder-namespace=slicefit
        - "--cap-image=slicefit:0.1.0"
        - "--holder-image=docker.io/library/debian:12-slim"
        - --holder-priority-class=slicefit
        - --holder-user=65534
        - --holder-idle=30
        env:
        - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
        ports:
        - {name: metrics, containerPort: 8080}
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          periodSeconds: 5
          timeoutSeconds: 5
        lifecycle:
          # The API server goes on calling the webhook until it hears that this pod is leaving.
          preStop:
            sleep: {seconds: 5}
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: 100m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: config, mountPath: /etc/slicefit/config, readOnly: true}
      - name: kube-scheduler
        image: "registry.k8s.io/kube-scheduler:v1.34.3"
        command: [kube-scheduler]
        args:
        - --config=/etc/slicefit/config/scheduler.yaml
        # Its own port takes tokens only, so that it needs no rights in kube-system.
        - --authentication-skip-lookup=true
        ports:
        - {name: scheduler, containerPort: 10259}
        livenessProbe:
          httpGet: {path: /healthz, port: scheduler, scheme: HTTPS}
          initialDelaySeconds: 15
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /healthz, port: scheduler, scheme: HTTPS}
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 100m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: config, mountPath: /etc/slicefit/config, readOnly: true}
      volumes:
      - {name: config, configMap: {name: slicefit}}
---
# Source: slicefit/templates/guard.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: slicefit
  labels:
    app.kubernetes.io/name: slicefit
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    # A pod's annotations can be written through each of these.
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [pods, pods/status, pods/binding, bindings]
      operations: [CREATE, UPDATE]
  matchConditions:
  - name: is-not-trusted
    expression: >-
      !(request.userInfo.username in ["system:serviceaccount:slicefit:slicefit"])
  variables:
  - name: after
    expression: object.metadata.?annotations.orValue({})
  - name: before
    expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
  # slicefit.io/retry only wakes a pod, so anybody may write it.
  - name: changed
    expression: |-
      (variables.after.filter(key, !(key in variables.before) || variables.before[key] != variables.after[key]) +
        variables.before.filter(key, !(key in variables.after))).filter(key, key != 'slicefit.io/retry' &&
        key.matches('^((?i:slicefit[.]io/)|nvidia[.]com/container[.]|gpu-(memory|fraction)([.]limit)?$|gpu-fraction-(num-devices|container-name)$|kai[.]scheduler/container[.].*[.]portion[.]limit$)'))
  - name: isBinding
    expression: request.kind.kind == 'Binding'
  # Another scheduler, such as KAI, may give its own pods their devices.
  - name: isByItsOwnScheduler
    expression: |-
      !variables.isBinding && !(dyn(object).spec.?schedulerName.orValue('') in ['', 'default-scheduler', 'slicefit', 'slicefit-dra']) &&
      authorizer.group('').resource('pods').subresource('binding').namespace(request.namespace).check('create').allowed()
  validations:
  - expression: "!('slicefit.io/placement' in variables.changed)"
    message: only slicefit may write the annotation slicefit.io/placement; remove it from a copied manifest
  - expression: "!variables.changed.exists(key, key.startsWith('slicefit.io/cap-'))"
    message: only slicefit may write slicefit.io/cap-mib and slicefit.io/cap-cards; remove them from a copied manifest
  - expression: |-
      !variables.changed.exists(key, key.endsWith('.gpus.devices')) || variables.isByItsOwnScheduler
    message: only the pod's scheduler may write nvidia.com/container.NAME.gpus.devices; remove it from a copied manifest
  - expression: |-
      size(variables.changed) == 0 ||
      !(variables.isBinding || (oldObject != null && has(dyn(oldObject).spec.nodeName))) ||
      variables.isByItsOwnScheduler
    messageExpression: >-
      variables.changed[0] + ' is fixed once the pod is bound; create a new pod instead'
  - expression: |-
      object.metadata.?labels[?'slicefit.io/holder'] ==
      (oldObject == null ? optional.none() : oldObject.metadata.?labels[?'slicefit.io/holder'])
    message: only slicefit may write the label slicefit.io/holder
  - expression: |-
      variables.isBinding || oldObject != null || request.namespace == 'slicefit' ||
      dyn(object).spec.?priorityClassName.orValue('') != 'slicefit'
    message: the priority class slicefit is for slicefit and its holders, which must outrank all workloads
---
# Source: slicefit/templates/holds.yaml
# Schedulers do not see each other's choices in time, so none may allocate a device that is held.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: slicefit-devices
  labels:
    app.kubernetes.io/name: slicefit
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: LimitRange}
  matchConstraints:
    objectSelector:
      matchExpressions:
      - {key: slicefit.io/claim, operator: DoesNotExist}
    resourceRules:
    - {apiGroups: [resource.k8s.io], apiVersions: [v1], resources: [resourceclaims/status], operations: [UPDATE]}
    - {apiGroups: [""], apiVersions: [v1], resources: [limitranges], resourceNames: [slicefit-devices], operations: [UPDATE]}
  variables:
  - name: holds
    expression: params.metadata.?annotations.orValue({})
  - name: own
    expression: "'slicefit.io/hold-' + dyn(object).metadata.uid + '-'"
  # A search of each hold for each device would exceed CEL's cost limit.
  - name: held
    expression: |-
      variables.holds.map(key, !key.startsWith(variables.own), string(variables.holds[key])).join(' ').split(' ')
  - name: taken
    expression: |-
      dyn(oldObject).?status.?allocation.hasValue() ? [] :
      dyn(object).?status.?allocation.?devices.?results.orValue([]).filter(result, !result.?adminAccess.orValue(false))
        .map(result, result.driver + '/' + result.pool + '/' + result.device)
        .filter(device, device in variables.held)
  validations:
  - expression: size(variables.taken) == 0
    messageExpression: >-
      'the device ' + variables.taken[0] + ' is taken; the scheduler will try again. If this lasts, ' +
      'see that slicefit runs: it keeps the list in the LimitRange slicefit/slicefit-devices'
  # By a dry run, slicefit learns that the API server has seen a hold.
  - expression: "!(object.metadata.?annotations[?'slicefit.io/probe'].orValue('') in variables.holds)"
    message: the hold is in force
---
# Source: slicefit/templates/holds.yaml
# That label exempts a claim from the policies on allocations.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: slicefit-claims
  labels:
    app.kubernetes.io/name: slicefit
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [resource.k8s.io], apiVersions: [v1], resources: [resourceclaims], operations: [CREATE, UPDATE]}
  validations:
  - expression: |-
      request.userInfo.username == 'system:serviceaccount:slicefit:slicefit' ||
      object.metadata.?labels[?'slicefit.io/claim'] ==
      (oldObject == null ? optional.none() : oldObject.metadata.?labels[?'slicefit.io/claim'])
    message: only slicefit may write the label slicefit.io/claim; remove it from a copied manifest
---
# Source: slicefit/templates/guard.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: slicefit
  labels:
    app.kubernetes.io/name: slicefit
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: slicefit
  validationActions: [Deny]
---
# Source: slicefit/templates/holds.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: slicefit-devices
  labels:
    app.kubernetes.io/name: slicefit
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: slicefit-devices
  validationActions: [Deny]
  paramRef:
    name: slicefit-devices
    namespace: "slicefit"
    parameterNotFoundAction: Allow
---
# Source: slicefit/templates/holds.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: slicefit-claims
  labels:
    app.kubernetes.io/name: slicefit
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: slicefit-claims
  validationActions: [Deny]
