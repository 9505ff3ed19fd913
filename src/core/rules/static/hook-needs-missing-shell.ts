import type { AnalysedHook } from '../../container/pod.js';
import { manual } from '../../findings/remedy.js';
import type { StaticRule } from '../../findings/rule.js';
import { pod, script } from '../../findings/examples.js';
import { hookFault, sleepNatively } from '../../findings/faults.js';

const WITHOUT_SHELL = [
  /(?:^|[/:._]|(?<!non?)-)(?:distroless|chisell?ed)(?:$|[/:@._-])/,
  // As a word of a repository's name, "scratch" has other meanings.
  /:(?:[^/]*[._-])?scratch(?:[._-][^/]*)?$|^scratch$/,
  /chainguard\/(?:static|glibc-dynamic)\b/,
];
const WITH_SHELL_AFTER_ALL = /:.*(?:debug|-dev\b|shell)|busybox|bash|distroless-iptables/;
/** The name of a registry says nothing of what is in its images. */
const REGISTRY = /^[^/]*[.:][^/]*\//;
/** A shell or its tools, at a path in the image. At any other path the program may come from a volume. */
const FROM_THE_IMAGE = /^(?:\/(?:usr\/)?bin\/)?(?:sh|bash|ash|dash|sleep|env|timeout)$/;
/** A volume at one of these paths may bring the program. */
const BIN_FOLDER = /^\/(?:usr\/)?(?:local\/)?bin(?:\/(?:sh|bash|sleep)?)?$/;

function needsMissingProgram({ handler, container: { spec } }: AnalysedHook): boolean {
  if (handler.type !== 'exec' || !FROM_THE_IMAGE.test(handler.command[0] ?? '')) return false;
  if (spec.volumeMounts?.some(({ mountPath }) => mountPath && BIN_FOLDER.test(mountPath))) return false;
  const name = (spec.image ?? '').slice(0, 512).split('@', 1).join().replace(REGISTRY, '');
  // A container that is itself started by a shell plainly has one.
  return (
    WITHOUT_SHELL.some((pattern) => pattern.test(name)) &&
    !WITH_SHELL_AFTER_ALL.test(name) &&
    !FROM_THE_IMAGE.test(spec.command?.[0] ?? '')
  );
}

export const hookNeedsMissingShell: StaticRule = {
  id: 'hook-needs-missing-shell',
  since: '0.1',
  summary: 'The hook runs a shell or sleep in an image whose name says that it has none.',
  reason:
    'The hook fails at once, and a failed preStop shows only as an event. It is a warning for images named distroless ' +
    'or chiseled, or tagged scratch, but not for their debug and dev tags. Where the image was read, hook-program-missing takes its place.',
  fix: 'Use the sleep handler (Kubernetes 1.30 and later), httpGet, or a program that the image has.',
  severities: ['warning'],
  check({ pod, context }) {
    const problem = 'needs a shell or its tools, but the image name says there are none.';
    return pod.containers
      .flatMap(({ view, postStart, preStop }) => (view.image ? [] : [postStart ?? [], preStop ?? []].flat()))
      .filter(needsMissingProgram)
      .map((hook) => {
        const { least, greatest } = hook.behaviour.duration;
        const native = sleepNatively(hook, least === greatest ? least : undefined, context);
        const remedy = native ?? manual('Use httpGet, or a program that the image has.');
        return { ...hookFault('warning', hook, problem, remedy), failsAtOnce: true };
      });
  },
  examples: {
    failing: pod({ image: 'web:1.0-distroless', container: script('preStop', 'sleep 8') }),
    passing: pod({ image: 'web:1.0-distroless', container: 'lifecycle:\n  preStop:\n    sleep: {seconds: 8}' }),
  },
};
