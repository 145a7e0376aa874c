image:
  # Required: where you pushed the image that packaging/Containerfile builds.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

slurm:
  # Required: a ConfigMap with slurm.conf and the files that it includes.
  configMap: ""
  # Required: a Secret with the cluster's munge.key.
  mungeSecret: ""

users:
  # A ConfigMap with `passwd` and `group`. To use SSSD instead, see extraVolumes.
  configMap: ""

tls:
  # Existing Secrets with tls.crt, tls.key and ca.crt. Required unless cert-manager makes them.
  # Any client certificate that ca.crt signs is the user in its common name.
  originSecret: ""
  relaySecret: ""
  relayClientSecret: ""
  # The common name in relayClientSecret.
  relayName: slurm-status-relay
  certManager:
    enabled: false
    # Default: a CA of this release's own. Name only an issuer that nobody else can use.
    issuerRef: {}
    # Names by which clients outside Kubernetes reach the Service.
    dnsNames: []

origin:
  # Required: the uid of SlurmUser or, better, of an account that is a Slurm operator.
  uid: null
  # More keys for statusd.conf.
  config: {}
  storage:
    size: 5Gi
    className: ""
  resources:
    requests: {cpu: 500m, memory: 1Gi}
  nodeSelector: {}
  tolerations: []

relay:
  replicas: 2
  uid: 65532
  # Lets clients log in to relays with MUNGE, which puts the cluster's key in each relay's pod.
  munge: false
  # A Secret with the Ed25519 key, as token.key, that the relays share. Default: generated once.
  tokenKeySecret: ""
  config: {}
  autoscaling:
    enabled: false
    maxReplicas: 8
    cpuPercent: 70
  resources:
    requests: {cpu: 250m, memory: 512Mi}
  nodeSelector: {}
  tolerations: []

service:
  type: ClusterIP
  port: 7443
  annotations: {}

networkPolicy:
  enabled: true
  # Peers that may reach the relays. Default: any, since every call needs an identity.
  clients: []
  # Peers that may reach the HTTPS port of all pods. Default: none.
  http: []

serviceMonitor:
  enabled: false
  labels: {}
  # Merged into the endpoint, such as `authorization` or `interval`.
  endpoint: {}

# Added to the daemon's container, in all pods.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
