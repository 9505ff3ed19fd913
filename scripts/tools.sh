#!/usr/bin/env bash
# Provides the programs that tests, the demo and the benchmarks run: from PATH, else from conda-forge into .tools/,
# else from Debian's packages.
#
#   tools.sh [NAME...]     provide these, or all that the tests need; exit 1 if any is still missing
#   tools.sh --path NAME   print where one is, installing nothing; exit 1 if it is missing
#
# KUBERNETES_VERSION  such as 1.25 or 1.29.4 (default: a kube-apiserver on PATH, else 1.34)
# GRACEKEEPER_TOOLS   where downloaded programs go (default: .tools)
#
# Written for bash 3.2, which is what macOS has.
set -uo pipefail

project=$(cd "$(dirname "$0")/.." && pwd)
tools=${GRACEKEEPER_TOOLS:-$project/.tools}
wanted_kubernetes=${KUBERNETES_VERSION:-}
wanted_kubernetes=${wanted_kubernetes#v}
kubernetes=${wanted_kubernetes:-1.34}
oldest_go=$(sed -n 's/^go 1\.\([0-9]*\).*/\1/p' "$project/wrapper/go.mod")
PATH=$PATH:/usr/sbin:/sbin

portable='go node24 etcd kube-apiserver kubectl helm3 helm4 prometheus promtool dash chromium actionlint shellcheck'
linux_only='busybox qemu-aarch64'
case $(uname -m) in aarch64 | arm64) other_node=node-amd64 ;; *) other_node=node-arm64 ;; esac
root_only="kubelet containerd runc cni-bridge ip iptables nsenter pgrep openssl buildah docker-registry $other_node
  skopeo celery pnpm yarn dumb-init tini"

if ! [[ $kubernetes =~ ^1\.[0-9]+(\.[0-9]+)?$ ]]; then
  echo "tools.sh: KUBERNETES_VERSION must look like 1.29 or 1.29.4, not \"$KUBERNETES_VERSION\"" >&2
  exit 2
fi

# Sets where a tool comes from: its file name, its folder under .tools/, and its conda-forge and Debian packages.
# `alone` marks a program that runs without the rest of its Debian package, and `architecture` one that is for
# another processor, and so comes with all that it depends on.
describe() {
  file=$1 folder=$1 conda='' debian='' alone='' architecture=''
  case $1 in
    go | gofmt) folder=go conda="go-nocgo>=1.$oldest_go" ;;
    kubectl | kubelet | kube-apiserver | kube-controller-manager | kube-scheduler | kube-proxy)
      folder=kubernetes-$kubernetes conda="kubernetes-server=$kubernetes kubernetes-client=$kubernetes" ;;
    helm | helm4) file=helm folder=helm4 conda=kubernetes-helm=4 ;;
    helm3) file=helm conda=kubernetes-helm=3 ;;
    node24) file=node conda=nodejs=24 ;;
    qemu-aarch64) file=qemu-aarch64-static debian=qemu-user-static alone=yes ;;
    celery | pnpm | yarn) folder=launchers conda='celery nodejs=24 pnpm yarn<2' ;;
    gunicorn | java | nginx | postgres | redis-server)
      folder=servers conda='celery gunicorn nginx openjdk=21 postgresql redis-server' ;;
    dumb-init) debian=dumb-init alone=yes ;;
    tini) debian=tini alone=yes ;;
    node-amd64 | node-arm64) file=node debian=nodejs architecture=${1#node-} ;;
    actionlint | conftest | shellcheck) conda=$1 ;;
    docker-registry) debian=docker-registry alone=yes ;;
    prometheus | promtool) debian=prometheus alone=yes ;;
    etcd) conda='etcd>=3.4' debian=etcd-server alone=yes ;;
    containerd | ctr) debian=containerd ;;
    cni-bridge) file=bridge debian=containernetworking-plugins ;;
    busybox) debian=busybox-static alone=yes ;;
    ip) debian=iproute2 ;;
    nsenter | unshare) debian=util-linux ;;
    pgrep) debian=procps ;;
    dash) debian=dash alone=yes ;;
    buildah | chromium | iptables | openssl | runc | skopeo) debian=$1 ;;
  esac
}

# Every place where a tool may be, best first.
candidates() {
  case $1 in
    cni-bridge) printf '%s\n' /usr/lib/cni/bridge /usr/libexec/cni/bridge /opt/cni/bin/bridge ;;
    chromium) type -aP chromium chromium-browser google-chrome ;;
    # Pods mount their whole environment, so one on PATH will not do.
    celery | pnpm | yarn | gunicorn | java | nginx | postgres | redis-server) ;;
    gofmt) locate go | sed 's/$/fmt/' ;;
    node-amd64 | node-arm64) echo "$tools/$folder/usr/bin/$file" ;;
    *) type -aP "$file" ;;
  esac
  echo "$tools/$folder/bin/$file"
}

# Whether the program at a path will do for a tool.
suits() {
  local name=$1 path=$2 minor
  [ -x "$path" ] || return 1
  case $name in
    go)
      minor=$(GOTOOLCHAIN=local "$path" env GOVERSION 2>/dev/null | sed -n 's/^go1\.\([0-9]*\).*/\1/p')
      [ "${minor:-0}" -ge "$oldest_go" ] ;;
    helm3 | helm4) [[ $path == "$tools"/* || $("$path" version --short 2>/dev/null) == v${name#helm}.* ]] ;;
    node24) [[ $("$path" --version) == v24.* ]] ;;
    # It is copied into images that have no libc.
    busybox) ! ldd "$path" >/dev/null 2>&1 ;;
    # Components of different versions do not work together, so only those beside a kube-apiserver count.
    kube*)
      [ -x "${path%/*}/kube-apiserver" ] || return 1
      [[ -z $wanted_kubernetes || $path == "$tools"/* ]] ||
        [[ $("${path%/*}/kube-apiserver" --version). == *" v$wanted_kubernetes".* ]] ;;
  esac
}

locate() {
  local file folder conda debian alone architecture path
  describe "$1"
  while IFS= read -r path; do
    if suits "$1" "$path"; then echo "$path"; return; fi
  done <<<"$(candidates "$1")"
  return 1
}

is_root() { [ "$(id -u)" = 0 ]; }
has() { locate "$1" >/dev/null; }

# Runs an installer, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) || { tail -n 15 <<<"$output" >&2; return 1; }
}

from_conda() {
  local file folder conda debian alone architecture packages
  describe "$1"
  [ -n "$conda" ] && type -P micromamba >/dev/null || return 1
  echo "tools.sh: installing $conda from conda-forge" >&2
  read -ra packages <<<"$conda"
  mkdir -p "$tools" && rm -rf "${tools:?}/$folder"
  quietly micromamba create --yes --prefix "$tools/$folder" --override-channels --channel conda-forge "${packages[@]}"
}

# Takes one program out of a Debian package. Unlike an install, that needs no root and starts no service.
unpack() {
  local scratch
  echo "tools.sh: unpacking $file from Debian's $debian" >&2
  scratch=$(mktemp -d) || return 1
  (cd "$scratch" && quietly apt-get download "$debian" && dpkg-deb --extract ./*.deb .) &&
    mkdir -p "$tools/$folder/bin" && find "$scratch" -type f -path "*/bin/$file" -exec mv {} "$tools/$folder/bin/" \;
  rm -rf "$scratch"
}

# Unpacks a Debian package and its dependencies as a root file system. apt gets a state folder of its own, so the
# machine does not learn of the other architecture.
unpack_root() {
  local scratch package apt
  echo "tools.sh: unpacking Debian's $debian for $architecture" >&2
  scratch=$(mktemp -d) && mkdir -p "$scratch"/{lists,archives}/partial "$scratch/root" "$tools" || return 1
  apt=(apt-get -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
    -o "Dir::State=$scratch" -o Dir::State::status=/dev/null -o "Dir::Cache=$scratch")
  quietly "${apt[@]}" update && quietly "${apt[@]}" install --yes --download-only --no-install-recommends "$debian" &&
    (for package in "$scratch"/archives/*.deb; do dpkg-deb --extract "$package" "$scratch/root" || exit; done) &&
    rm -rf "${tools:?}/$folder" && mv "$scratch/root" "$tools/$folder"
  rm -rf "$scratch"
}

from_debian() {
  local file folder conda debian alone architecture name packages=()
  type -P apt-get >/dev/null || return 1
  ! is_root || quietly apt-get update
  for name in "$@"; do
    describe "$name"
    if [ -n "$architecture" ]; then unpack_root
    elif [ -n "$alone" ]; then unpack
    elif [ -n "$debian" ]; then packages+=("$debian"); fi
  done
  is_root && [ ${#packages[@]} -gt 0 ] || return 1
  echo "tools.sh: installing ${packages[*]} from Debian" >&2
  DEBIAN_FRONTEND=noninteractive quietly apt-get install --yes --no-install-recommends \
    -o DPkg::Lock::Timeout=120 "${packages[@]}"
}

report_missing() {
  local file folder conda debian alone architecture ways=''
  describe "$1"
  if [ -n "$architecture" ]; then
    echo "tools.sh: $1 is missing. It needs apt sources that have $debian for $architecture, as Debian's do" >&2
    return
  fi
  [ -z "$conda" ] || ways=", or install micromamba so that it can come from conda-forge ($conda)"
  [ -z "$debian" ] || ways="$ways, or as root: apt-get install $debian"
  echo "tools.sh: $1 is missing. Put it on PATH$ways" >&2
}

# What this machine and user could run at all: a kubelet needs Linux and root.
usable_here() {
  echo "$portable"
  [ "$(uname)" = Linux ] || return 0
  echo "$linux_only"
  ! is_root || echo "$root_only"
}

provide() {
  local name lacking=() status=0
  for name in "$@"; do
    [[ $(uname) == Linux || " $linux_only " != *" $name "* ]] || continue
    has "$name" || { from_conda "$name" && has "$name"; } || lacking+=("$name")
  done
  [ ${#lacking[@]} -gt 0 ] || return 0
  from_debian "${lacking[@]}"
  for name in "${lacking[@]}"; do
    has "$name" || { report_missing "$name"; status=1; }
  done
  return $status
}

case ${1:-} in
  --path) locate "${2:?tools.sh --path needs the name of a tool}" ;;
  -*) sed -n '2,9s/^# \{0,1\}//p' "$0"; exit 2 ;;
  '') read -rd '' -a names < <(usable_here); provide "${names[@]}" ;;
  *) provide "$@" ;;
esac
