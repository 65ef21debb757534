apiVersion: v2
name: postern
description: A gateway for payment callbacks
type: application
version: 0.1.0
# The preStop hook's sleep action needs 1.30.
kubeVersion: ">=1.30.0-0"
home: https://github.com/postern/postern
