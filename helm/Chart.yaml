apiVersion: v2
name: weirstat
description: Distinct counts, heavy hitters and other synopses of Kafka topics, with a Deployment for each job
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
