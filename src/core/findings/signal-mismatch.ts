// Whether an image's STOPSIGNAL is meant for another program than the one that the container runs.
import { quote } from '../../base/text.js';
import { programName, wordsIn } from '../catalog/programs.js';
import { RUNTIMES, SIGNAL_OWNERS, type SignalOwner } from '../catalog/stop-signals.js';
import { inImage } from '../container/origin.js';
import type { AnalysedContainer } from '../container/pod.js';
import { isKnown } from '../shell/value.js';
import type { ImageConfig } from '../workload/image.js';
import { signalOf, type SignalFault } from './signal-faults.js';

function startsServer({ programs }: SignalOwner, command: readonly string[]): boolean {
  return wordsIn(command).some((word) => programs.test(programName(word)));
}

/** The server that the signal was set for, and whether the container's program is sure not to start that server. */
function ownerOf(container: AnalysedContainer, config: ImageConfig): { name?: string; certain: boolean } | undefined {
  const { stopSignal, program, view, isUnreadScript, onSigterm } = container;
  const owners = SIGNAL_OWNERS.filter(({ signal }) => signal === stopSignal);
  const name = programName(program[0] ?? '');
  if (owners.length === 0 || !/^\w/.test(name) || !isKnown(name) || isUnreadScript || onSigterm === 'ignores')
    return undefined;
  if (owners.some((owner) => startsServer(owner, program))) return undefined;
  const own = [...config.entrypoint, ...config.cmd];
  const byDefault = owners.find((owner) => startsServer(owner, own));
  if (byDefault && !startsServer(byDefault, view.command)) return { name: byDefault.name, certain: true };
  const inherited =
    owners.find((owner) => config.env.has(owner.variable) || owner.name.startsWith(`${name}-`)) ??
    owners.find((owner) => view.program(owner.name.toLowerCase()));
  // The image's author may have chosen the signal for this very program, and one of their own may start the server.
  if (!inherited) return RUNTIMES.test(name) ? { certain: false } : undefined;
  return { name: inherited.name, certain: RUNTIMES.test(name) };
}

export function mismatchOf(container: AnalysedContainer): SignalFault | undefined {
  const { view, spec, stopSignal, shell } = container;
  if (!view.image || spec.lifecycle?.stopSignal || stopSignal === 'SIGTERM' || stopSignal === 'SIGKILL')
    return undefined;
  const owner = shell?.trapsSigterm ? { name: undefined, certain: true } : ownerOf(container, view.image.config);
  if (!owner) return undefined;
  const signal = signalOf(container);
  const meantFor = owner.name ? `, which is meant for ${owner.name}` : '';
  let effect = 'It runs another program, which never gets SIGTERM.';
  if (!owner.certain) effect = 'If its program waits for SIGTERM, that never comes.';
  if (shell?.trapsSigterm) effect = 'Its script traps only SIGTERM, which never comes.';
  return {
    rule: 'stop-signal-mismatch',
    certain: owner.certain,
    cause: `the image's STOPSIGNAL sends it ${signal} in place of SIGTERM`,
    message: `${quote(container.name)} is stopped with its image's ${signal}${meantFor}. ${effect}`,
    advice:
      'Give this program an image with STOPSIGNAL SIGTERM, or a preStop that runs kill -TERM 1 and waits for it to exit.',
    origins: [inImage('STOPSIGNAL')],
  };
}
