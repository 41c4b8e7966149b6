# A short list kept in the values, and a long one on a volume.
kafka:
  brokers: kafka:9092
jobs:
  no-prizes:
    service: filter
    input: { topic: mail }
    field: subject
    deny: { file: subjects.txt }
  customers-only:
    service: filter
    input: { topic: mail }
    field: from
    allow: { file: /lists/customers.txt }
    memory: 1.5GiB
files:
  subjects.txt: |
    You have won
volumes:
  - name: lists
    persistentVolumeClaim: { claimName: lists, readOnly: true }
volumeMounts:
  - { name: lists, mountPath: /lists, readOnly: true }
