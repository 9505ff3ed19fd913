// Small objects and reviews for the webhook's tests.
export const shell = (script) => ({ exec: { command: ['sh', '-c', script] } });

/** Under the default policy: one error; one warning; and nothing. */
export const OVER_GRACE = { preStop: shell('sleep 75') };
export const OPAQUE = { postStart: shell('/app/warm-cache') };
export const CLEAN = { preStop: shell('sleep 5') };

export function pod(lifecycle, { metadata, container, ...spec } = {}) {
  return structuredClone({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'web', ...metadata },
    spec: { containers: [{ name: 'web', image: 'example.invalid/web:1', lifecycle, ...container }], ...spec },
  });
}

export function deployment(lifecycle, name = 'web') {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: pod(lifecycle).spec };
  const spec = { selector: { matchLabels: labels }, template };
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name }, spec };
}

/** A pod of about `bytes`, nearly all of it hook scripts that differ: the costliest kind to review. */
export function largePod(bytes) {
  const containers = Array.from({ length: Math.min(400, Math.ceil(bytes / 8000)) }, (_, index) => ({
    name: `c${index}`,
    image: 'example.invalid/web:1',
  }));
  for (const container of containers) {
    let script = '';
    for (let step = 0; script.length < (bytes / containers.length - 200) * 0.98; step++) {
      script += `if test -e /run/${container.name}/${step}; then sleep 1; fi; `;
    }
    container.lifecycle = { postStart: shell(`${script}/app/warm-cache`) };
  }
  return pod(undefined, { containers });
}

export function reviewOf(object, request = {}) {
  return {
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    request: {
      uid: 'the-uid',
      kind: { kind: typeof object?.kind === 'string' ? object.kind : 'Pod' },
      name: typeof object?.metadata?.name === 'string' ? object.metadata.name : undefined,
      namespace: 'shop',
      operation: 'CREATE',
      userInfo: { username: 'developer', groups: [] },
      object,
      oldObject: null,
      ...request,
    },
  };
}

export const patchOf = (response) => JSON.parse(Buffer.from(response.patch, 'base64'));
