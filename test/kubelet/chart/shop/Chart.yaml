apiVersion: v2
name: shop
description: One workload of each kind that Helm rolls back. With a grace of 1 s, each has the error prestop-over-grace.
version: 1.0.0
