# One job for each service, on the traffic of `weirstat generate`. `weirstat demo` runs this file.
jobs:
  spam-filter:                     # Let through only mail from known senders.
    service: filter
    input: { topic: mail, time: time }
    field: from
    allow: { file: senders.txt }

  mail-sample:                     # What does the mail look like?
    service: sample
    input: { topic: mail, time: time }
    window: { size: 5s }
    size: 2

  visitors:                        # How many different users came from each country?
    service: distinct
    input: { topic: web, time: time }
    window: { size: 5s }
    group_by: [country]
    field: user
    labels: 10

  top-pages:                       # Which pages are hot?
    service: heavy-hitters
    input: { topic: web, time: time }
    window: { size: 5s }
    field: page
    top: 3
    labels: 10

  web-traffic:                     # How many requests, bytes and errors?
    service: window
    input: { topic: web, time: time }
    window: { size: 5s }
    aggregates:
      bytes: sum(bytes)
      largest: max(bytes)
      errors: count(CASE WHEN status >= 500 THEN 1 END)
    alerts:
      many-errors: { when: result.errors > 0.02 * events, hold: 30s }

  source-skew:                     # Is one address flooding us? The second moment leaps when one is.
    service: moments
    input: { topic: network, time: time }
    window: { size: 5s }
    field: source
