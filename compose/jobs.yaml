# Your jobs. Edit or add one, and then:
#
#   docker compose run --rm my-jobs check /compose/jobs.yaml
#   docker compose restart my-jobs
#
# A change to what a job computes, such as its window, also needs a reset: see docs/deploy.md.
jobs:
  ports:                           # How much traffic goes to each port?
    service: window
    input: { topic: network, time: time }
    window: { size: 10s }
    group_by: [port]
    aggregates: { bytes: sum(bytes) }
    labels: 10
