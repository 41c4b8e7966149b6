# Three questions about telephone calls. One exchange reports when callers start and end, another who answers.
#
#   weirstat run examples/calls/jobs.yaml \
#     --input outgoing=examples/calls/outgoing.csv --input incoming=examples/calls/incoming.csv
jobs:
  # Fires two minutes after a call's start, without waiting for its end.
  long-calls:
    service: pattern
    input: { topic: outgoing, time: time }
    key: call_id
    pattern: dial not hangup
    define: { dial: event = 'start', hangup: event = 'end' }
    within: 2m
    select: { call_id: dial.call_id, caller: dial.caller }

  who-called-whom:
    service: join
    inputs:
      dial: { topic: outgoing, time: time, where: event = 'start' }
      answer: { topic: incoming, time: time, where: event = 'start' }
    key: call_id
    within: 1m
    select: { call_id: dial.call_id, caller: dial.caller, callee: answer.callee }

  finished-calls:
    service: pattern
    input: { topic: outgoing, time: time }
    key: call_id
    pattern: dial hangup
    define: { dial: event = 'start', hangup: event = 'end' }
    within: 1d                             # Frees a call whose end was lost.
    select: { caller: dial.caller, seconds: epoch(hangup.time) - epoch(dial.time) }
    output: finished-calls

  # With no window, each caller's total is kept up to date.
  connection-time:
    service: window
    input: { topic: finished-calls }
    group_by: [caller]
    aggregates: { calls: count(*), seconds: sum(seconds) }
