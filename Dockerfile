# Two targets: `server`, the webhook and the audit, and `wrapper`, which is injected into pods.
# RUNTIME_IMAGE may be any image with `node` on its PATH. The tags float, so that a build has Node's security fixes;
# src/kube/trust.ts allows for the releases that match no IPv6 address in a certificate.
ARG NODE_IMAGE=node:24-bookworm-slim
ARG RUNTIME_IMAGE=node:24-bookworm-slim
ARG GO_IMAGE=golang:1.26

# Both builds run on the builder's own platform: Go cross-compiles, and no dependency has native code.
FROM --platform=$BUILDPLATFORM ${GO_IMAGE} AS build-wrapper
ARG TARGETARCH
WORKDIR /src
COPY wrapper/ ./
RUN GOARCH=$TARGETARCH sh build.sh /gracekeeper-hook

FROM scratch AS wrapper
LABEL org.opencontainers.image.title="gracekeeper-hook" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build-wrapper /gracekeeper-hook /gracekeeper-hook
USER 65532:65532
ENTRYPOINT ["/gracekeeper-hook"]

FROM --platform=$BUILDPLATFORM ${NODE_IMAGE} AS build-server
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY scripts/bundle.js scripts/
COPY src/ src/
RUN node scripts/bundle.js

FROM ${RUNTIME_IMAGE} AS server
LABEL org.opencontainers.image.title="gracekeeper" org.opencontainers.image.licenses="Apache-2.0"
WORKDIR /app
# The bundle holds every dependency, and THIRD-PARTY-NOTICES.txt their licences.
COPY --from=build-server /app/dist/bin/ dist/bin/
COPY package.json LICENSE ./
# V8 sizes its young generation by the machine, which would cost a small server tens of MiB for no speed.
ENV NODE_ENV=production NODE_OPTIONS=--max-semi-space-size=8
# Numeric, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["node", "/app/dist/bin/gracekeeper.js"]
CMD ["serve"]
