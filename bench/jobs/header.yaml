# The benchmark puts this before one job's file, and fills in the placeholders of both.
kafka:
  brokers: "$brokers"
http:
  listen: 127.0.0.1:$port
