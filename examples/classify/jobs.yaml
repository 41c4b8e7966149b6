# Which customers leave? The last three have no label, so they get predictions. To try it on a file:
#
#   weirstat run examples/classify/jobs.yaml --input examples/classify/customers.csv \
#     --output weirstat.churn.predictions=predictions.jsonl
jobs:
  churn:
    service: classify
    input: { topic: customers }
    features: [plan, visits]
    label: left
