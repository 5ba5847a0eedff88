apiVersion: v2
name: sweepd
description: Keeps container logs under their limits, and cleans up after finished work
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.26.0-0"
keywords: [logs, rotation, garbage-collection]
