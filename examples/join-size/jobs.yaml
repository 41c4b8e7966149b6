# How many rows would a join of three topics have, and what would their prices come to? To try it on files:
#
#   weirstat run examples/join-size/jobs.yaml --input members=examples/join-size/members.csv \
#     --input orders=examples/join-size/orders.csv --input products=examples/join-size/products.csv
jobs:
  member-spend:
    service: moments
    inputs:
      member: { topic: members }
      order: { topic: orders }
      product: { topic: products }
    match: member.id = order.customer and order.product = product.id
    sum: product.price
