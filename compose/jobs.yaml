# Your jobs. Edit or add one, and it takes effect when you save. If it does not, this says why:
#
#   docker compose logs my-jobs
#
# A change to what a job computes, such as its window, needs a reset: see docs/deploy.md.
jobs:
  ports:                           # How much traffic goes to each port?
    service: window
    input: { topic: network, time: time }
    window: { size: 10s }
    group_by: [port]
    aggregates: { bytes: sum(bytes) }
    labels: 10
