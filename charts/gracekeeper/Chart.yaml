apiVersion: v2
name: gracekeeper
description: Checks pods' lifecycle hooks, grace periods and deadlines, and gives hooks a timeout
type: application
version: 0.3.0
appVersion: 0.3.0
# The -0 admits versions with a provider's suffix, such as v1.29.4-gke.1.
kubeVersion: '>=1.25.0-0'
keywords: [admission-webhook, lifecycle-hooks, graceful-shutdown]
