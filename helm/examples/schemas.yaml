# Avro by a schema file and by a registry with a login, and the web page behind a token of your own.
kafka:
  brokers: kafka:9092
jobs:
  readers:
    service: distinct
    input: { topic: clicks, schema: click.avsc }
    field: user
  buyers:
    service: distinct
    input:
      topic: orders
      registry:
        url: https://registry.example:8081
        username: weirstat
        password_file: /etc/weirstat/secrets/registry/value
    window: { size: 1h }
    field: customer
    history: { 1h: 7d, 1d: 2y }
  answers:
    service: query
files:
  click.avsc: |
    {"type": "record", "name": "Click", "fields": [{"name": "user", "type": "string"}]}
secretFiles:
  registry: { secret: schema-registry, key: password }
token: { secret: weirstat-page, key: token }
