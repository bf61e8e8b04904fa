apiVersion: v2
name: slicefit
description: A second kube-scheduler, with an extender that places pods on fractions of NVIDIA GPUs
type: application
version: 0.1.0
appVersion: 0.1.0
