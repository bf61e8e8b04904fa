current-context: c
contexts: [{name: c, context: {cluster: k, user: u, namespace: n}}]
clusters:
- name: k
  cluster: {server: "https://127.0.0.1", certificate-authority-data: LS0tLS1CRUdJTiBYLS0tLS0K, disable-compression: true}
users:
- name: u
  user: {tokenFile: t, token: x, client-certificate: /c, client-key-data: LS0tLS1CRUdJTiBYLS0tLS0K}
