apiVersion: v2
name: report-crds
description: Definitions of wgpolicyk8s.io/v1alpha2 policy reports, for a cluster that has no report API
type: application
version: 0.2.0
