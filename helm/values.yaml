# `kafka` and `jobs` are as in a job file (`weirstat reference`), so a job file is also a values file.
kafka:
  # Required: HOST:PORT, with commas between several.
  brokers: ""
  # Passed to librdkafka, such as `security.protocol: SASL_SSL`. They end up in a ConfigMap, so put no secret here.
  properties: {}

# The jobs by name. With none, those of demo/jobs.yaml run. They are not listed here, as Helm would add them to yours.
# Helm reads a bare n, y, no, yes, on or off as a boolean, so quote such a name: `aggregates: {"n": count(*)}`.
jobs: {}

# Jobs to stop and reset in this upgrade. They start again with the first upgrade that does not list them.
reset: []

# librdkafka properties whose values are in Secrets, such as `sasl.password: {secret: my-user, key: password}`.
secretProperties: {}

# Other values in Secrets, such as a schema registry's password. `NAME: {secret: my-user, key: password}` is the file
# /etc/weirstat/secrets/NAME/value.
secretFiles: {}

# Where the token of a `query` job's page and API is, such as `{secret: my-token, key: token}`. By default the chart makes
# one up at the install. Set this if you render the chart with no cluster, as Argo CD does, or each render makes another.
token: {}

# Small files by name: lists for `allow: {file: NAME}` and `deny: {file: NAME}`, and schemas for `schema: NAME`. A change
# restarts the jobs that use one.
files: {}

# Added to every pod. Mount a large list here, and name it in its job by its absolute path.
volumes: []
volumeMounts: []
env: []

image:
  repository: weirstat
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# For every job's Deployment. The pods of the check and reset hooks are placed and labelled by these too.
deployment:
  replicas: 1
  # Memory's request and limit default to the bound that `weirstat check` prints for the job.
  resources:
    requests:
      cpu: 100m
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  serviceAccountName: ""

# Replaces keys of `deployment` for one job, such as `visitors: {replicas: 3}`.
deployments: {}

# It meets Pod Security `restricted`. On OpenShift, set the three ids to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault

# Runs `weirstat check` before an install or upgrade changes anything.
check:
  enabled: true

# Lets a drain take one replica of a job at a time.
podDisruptionBudget:
  enabled: true

# These two need the Prometheus operator. `labels` are what its Prometheus selects by.
podMonitor:
  enabled: false
  interval: 15s
  labels: {}

# The rules cover every namespace, so turn them on in one release for each Prometheus.
prometheusRule:
  enabled: false
  labels: {}

# ConfigMaps for Grafana's dashboard sidecar.
dashboards:
  enabled: false
  labels:
    grafana_dashboard: "1"

# Scales each job that has an input, in place of `replicas`. It needs KEDA.
keda:
  enabled: false
  minReplicas: 1
  maxReplicas: 4
  # The URL of a Prometheus that scrapes the jobs. With it they scale on `weirstat_replicas_needed`, and else on lag.
  prometheus: ""
  # Records of lag for each replica.
  lagThreshold: 1000000
  # For a secured Kafka or Prometheus: the name of a TriggerAuthentication, and more of the scaler's metadata.
  authentication: ""
  metadata: {}

networkPolicy:
  enabled: false
  # The peers that may read /metrics. By default every pod in the cluster.
  metricsFrom:
    - namespaceSelector: {}
  # More peers that may reach a `query` job, such as your ingress controller. The page shares its port with /metrics.
  pageFrom: []
  # Egress rules besides DNS. By default the ports of `kafka.brokers` and of the jobs' schema registries, at any address.
  egress: []
