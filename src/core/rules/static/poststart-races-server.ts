import { isLoopback, SOME_PORT } from '../../container/local-calls.js';
import type { AnalysedContainer } from '../../container/pod.js';
import { programName, wordsIn } from '../../catalog/programs.js';
import { imageName, type Server } from '../../catalog/servers.js';
import { knownPortOwners } from '../../container/port-owners.js';
import type { Fault } from '../../findings/finding.js';
import { manual } from '../../findings/remedy.js';
import type { StaticRule } from '../../findings/rule.js';
import { pod, script } from '../../findings/examples.js';
import { hookFault } from '../../findings/faults.js';

const FIX = 'Retry the call for a limited time, in an exec hook.';
const PORTS = 'ports: [{containerPort: 8080}]';

/** Whether the container runs this server, by its command or else by its image, and its client is not sent elsewhere. */
function runsServer({ spec, view, program }: AnalysedContainer, { name, addressVariables }: Server): boolean {
  const image = imageName(spec.image);
  const words = wordsIn([...view.command, ...program]);
  const startsAsImage = !spec.command?.length && /^(?:-|serve|start|agent|$)/.test(spec.args?.[0] ?? '');
  if (!words.some((word) => name.test(programName(word))) && !(startsAsImage && name.test(image))) return false;
  // An address may come from a Secret, which we cannot always read.
  if (addressVariables.length > 0 && spec.envFrom?.length) return false;
  const addresses = view.variables.names().filter((each) => addressVariables.includes(each));
  return addresses.every((each) => isLoopback((view.variable(each) ?? '').replace(/^\w+:\/\/|:\d+\/?$/g, '')));
}

function racesWithClient(container: AnalysedContainer): Fault[] {
  const hook = container.postStart;
  const [call, ...others] = hook?.behaviour.clientCalls ?? [];
  if (!hook || !call || hook.meshOwned || !call.immediate || call.waits || !runsServer(container, call.server))
    return [];
  if (others.some(({ waits }) => waits || call.mayFail)) return [];
  const problem = "runs its own server's client once, when the server may not be listening yet.";
  const remedy = manual('Have the hook first wait, for a limited time, until the server answers.');
  return [hookFault('warning', hook, problem, remedy)];
}

export const postStartRacesServer: StaticRule = {
  id: 'poststart-races-server',
  since: '0.1',
  summary: "postStart calls its own container's server, which may not be listening yet.",
  reason:
    'postStart starts at the same moment as the app, a refused connection is not retried, and a failed hook restarts ' +
    'the container. It is a warning when the hook makes one such call, with no retry and at most a fixed sleep before it. ' +
    "Any program that is given localhost as an address counts, and so does a well-known server's own client, such as ollama or redis-cli.",
  fix: FIX,
  severities: ['warning'],
  check({ pod: { containers, hooks }, workload }) {
    if (!hooks.some(({ behaviour }) => behaviour.localCalls.length + behaviour.clientCalls.length > 0)) return [];
    const owners = knownPortOwners(containers);
    return containers.flatMap((container, index) => {
      const hook = container.postStart;
      // An undeclared port is the container's own only if nothing else shares its network.
      const hasNetworkToItself = (among: readonly AnalysedContainer[]): boolean =>
        !workload.template.spec.hostNetwork && among.every((each) => each === container || each.role === 'init');
      // A call with no port cannot reach a container that has yet to start.
      const isOwn = (port: number, assumed: boolean): boolean =>
        owners.get(port) === container ||
        (!assumed && hasNetworkToItself(port === SOME_PORT ? containers.slice(0, index) : containers));
      const [call, ...others] = hook?.behaviour.localCalls ?? [];
      if (!hook || !call || hook.meshOwned || !call.immediate || call.waits || !isOwn(call.port, call.assumed))
        return racesWithClient(container);
      if (others.some(({ port, waits }) => port === call.port && (waits || call.mayFail))) return [];
      const target = call.port === SOME_PORT ? 'server' : `port ${call.port}`;
      const problem = `calls its own ${target} once, when the app may not be listening yet.`;
      return hookFault('warning', hook, problem, manual(FIX));
    });
  },
  examples: {
    failing: pod({ container: `${PORTS}\n${script('postStart', 'curl -f -m 5 localhost:8080/warm')}` }),
    passing: pod({
      container: `${PORTS}\n${script('postStart', 'curl -f -m 5 --retry 10 --retry-connrefused localhost:8080/warm')}`,
    }),
  },
};
