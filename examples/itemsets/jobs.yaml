# What is bought together? To try it on a file:
#
#   weirstat run examples/itemsets/jobs.yaml --input examples/itemsets/baskets.jsonl
jobs:
  bought-together:
    service: itemsets
    input: { topic: baskets }
    field: items
    support: 0.15
    confidence: 0.8
