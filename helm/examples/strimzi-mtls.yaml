# A Strimzi cluster `my-cluster`, and a KafkaUser `weirstat` that logs in by its certificate.
kafka:
  brokers: my-cluster-kafka-bootstrap:9093
  properties:
    security.protocol: SSL
secretProperties:
  ssl.ca.pem: { secret: my-cluster-cluster-ca-cert, key: ca.crt }
  ssl.certificate.pem: { secret: weirstat, key: user.crt }
  ssl.key.pem: { secret: weirstat, key: user.key }
