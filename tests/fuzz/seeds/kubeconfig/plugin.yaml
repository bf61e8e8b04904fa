current-context: c
contexts: [{name: c, context: {cluster: k, user: u}}]
clusters:
- name: k
  cluster:
    server: 127.0.0.1
    insecure-skip-tls-verify: true
    proxy-url: socks5://127.0.0.1
    tls-server-name: s
    extensions: [{name: client.authentication.k8s.io/exec, extension: {a: [1]}}]
users:
- name: u
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1
      command: ./login
      args: [a, b]
      env: [{name: A, value: b}]
      provideClusterInfo: true
      interactiveMode: Never
