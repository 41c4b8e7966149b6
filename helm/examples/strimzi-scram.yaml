# A Strimzi cluster `my-cluster` with a TLS listener, and a KafkaUser `weirstat` that logs in by SCRAM.
# Strimzi makes both Secrets in Kafka's namespace, so install the chart there or copy them.
kafka:
  brokers: my-cluster-kafka-bootstrap:9093
  properties:
    security.protocol: SASL_SSL
    sasl.mechanism: SCRAM-SHA-512
    sasl.username: weirstat
secretProperties:
  sasl.password: { secret: weirstat, key: password }
  ssl.ca.pem: { secret: my-cluster-cluster-ca-cert, key: ca.crt }
