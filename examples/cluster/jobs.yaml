# Where should three depots go, to be near the deliveries? To try it on a file:
#
#   weirstat run examples/cluster/jobs.yaml --input examples/cluster/deliveries.csv
jobs:
  depots:
    service: cluster
    input: { topic: deliveries }
    fields: [east_km, north_km]
    k: 3
