# An A with x > 0, and also a B with y = 10 that is followed within 5 s by a C with z < 5, all within 15 s.
#
#   cd examples/three-topics
#   weirstat run jobs.yaml --input A=a.csv --input B=b.csv --input C=c.csv
jobs:
  rule:
    service: pattern
    inputs:
      a: { topic: A, time: time }
      b: { topic: B, time: time }
      c: { topic: C, time: time }
    pattern: a & (b c)[5s]
    define: { a: x > 0, b: y = 10, c: z < 5 }      # A step with the name of an input takes only its records.
    within: 15s
