import { judge, type Context, type Finding, type Workload } from '../core/index.js';

/** Whether the webhook would deny the workload's creation in mode `enforce`, whatever its namespace's mode is now. */
export function wouldBeRefused(
  { workload, findings }: { workload: Workload; findings: readonly Finding[] },
  context: Context,
): boolean {
  if (!findings.some(({ severity }) => severity === 'error')) return false;
  // Who made a controller's object is not known here, so the controller is taken to be one that is trusted.
  const exemptions = { ...context.policy.exemptions, controllerUsers: [] };
  const policy = { ...context.policy, mode: 'enforce', minimumMode: 'enforce', exemptions } as const;
  return !judge({ operation: 'CREATE', workload, user: {} }, { ...context, policy }, () => findings).allowed;
}
