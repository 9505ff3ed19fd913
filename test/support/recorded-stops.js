// Stops as a StopReport holds them, for tests of what shows them.

export function stoppedContainer(name, seconds, outcome = 'clean', fields = {}) {
  const exitCode = { clean: 0, failed: 1, unknown: null }[outcome];
  return {
    name,
    digest: '0000',
    seconds,
    exitCode: exitCode === undefined ? 137 : exitCode,
    outcome,
    hooks: [],
    ...fields,
  };
}

export function recordedStop(pod, containers, fields = {}) {
  const grace = { graceSeconds: 30, originalGraceSeconds: 30, shortened: false };
  return {
    pod,
    uid: pod,
    began: '2026-03-01T09:30:00Z',
    cause: 'deleted',
    ...grace,
    heldBy: null,
    containers,
    ...fields,
  };
}
