import { formatPath } from '../base/path.js';
import { isMirrorPod, MAX_MESSAGE_LENGTH, readWorkload, type Workload } from '../core/index.js';
import { printable, truncate } from '../base/text.js';
import { allow, type Decision } from './decision.js';

/** The object as a workload; or, if there is nothing in it for us to judge, the decision to let it pass. */
export function readSubject(object: unknown, namespace: string | undefined): Workload | Decision {
  const result = readWorkload(object);
  if (result.type === 'other') return allow('ignored');
  if (result.type === 'invalid') {
    const problems = result.problems.map(({ path, message }) => `${formatPath(path)}: ${message}`);
    const cause = truncate(printable(problems.join('; ')), MAX_MESSAGE_LENGTH);
    return { response: { allowed: true }, summary: { outcome: 'unreadable', cause } };
  }
  const { workload } = result;
  if (isMirrorPod(workload)) return allow('ignored');
  // An object may leave its namespace to the URL that it was sent to.
  return namespace && namespace !== workload.namespace ? { ...workload, namespace } : workload;
}
