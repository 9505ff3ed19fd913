// One file to which all of a pod's containers and hooks append, so that it shows their events in the true order and
// across restarts. The test can put files beside it, for which a hook may wait.
import { chmodSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createPod, shell } from './hooked-pod.js';
import { waitFor } from './wait.js';

/** A shell command that adds a line to the diary. */
export const note = (line) => `echo ${line} >>/diary/lines`;

/** A shell command that waits until the test has opened this gate. */
export const gate = (name) => `until [ -e /diary/${name} ]; do sleep 0.2; done`;

/** A container command that notes `NAME started`, and `NAME TERM` when signalled. It then runs `onTerm` and exits. */
export function noting(name, onTerm = ':') {
  const trap = `trap '${note(`${name} TERM`)}; ${onTerm}; exit 0' TERM`;
  return ['sh', '-c', `${trap}; ${note(`${name} started`)}; touch /tmp/up; while :; do sleep 3600 & wait $!; done`];
}

/** A hook that runs its steps once a `noting` command is up. That wait has no visible end, so the hook is wrapped. */
export const onceUp = (...steps) => shell(['until [ -e /tmp/up ]; do sleep 0.1; done', ...steps].join('\n'));

/** Mounts a new diary in each container of a pod. Returns the changed copy, and the diary. */
export function withDiary(cluster, original) {
  const folder = mkdtempSync(join(cluster.folder, 'diary-'));
  chmodSync(folder, 0o755);
  writeFileSync(join(folder, 'lines'), '');
  const manifest = structuredClone(original);
  const { spec } = manifest;
  spec.volumes = [...(spec.volumes ?? []), { name: 'diary', hostPath: { path: folder } }];
  for (const container of [...(spec.initContainers ?? []), ...spec.containers]) {
    container.volumeMounts = [...(container.volumeMounts ?? []), { name: 'diary', mountPath: '/diary' }];
  }

  const lines = () => readFileSync(join(folder, 'lines'), 'utf8').split('\n').slice(0, -1);
  const count = (line) => lines().filter((other) => other === line).length;
  const diary = {
    lines,
    count,
    /** Waits until the line has been noted so many times, and resolves with the time at which that was seen. */
    until: (line, times = 1) =>
      waitFor(`${manifest.metadata.name} to note "${line}"`, () => count(line) >= times && Date.now(), {
        intervalMs: 50,
      }),
    open: (name) => writeFileSync(join(folder, name), ''),
  };
  return { manifest, diary };
}

/** As `createPod`, and the handle also has the pod's `diary`. */
export async function createWithDiary(cluster, original) {
  const { manifest, diary } = withDiary(cluster, original);
  return { ...(await createPod(cluster, manifest)), diary };
}
