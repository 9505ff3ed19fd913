// What `explain` says of each container's PID 1.
import { programName } from '../catalog/programs.js';
import type { AnalysedPod } from '../container/pod.js';
import { isKnown } from '../shell/value.js';
import { describeOrigin } from './origins.js';
import { signalFaultOf, signalOf } from './signal-faults.js';

/** The process that gets a container's stop signal. Programs are given by name only, since arguments may be secret. */
export interface StoppedProcess {
  readonly container: string;
  /** The name of PID 1, if that can be told. */
  readonly pid1: string | undefined;
  /** The name of the program that the container runs in the end, if that can be told. */
  readonly program: string | undefined;
  /** Where the command is written that starts it, if not in the object itself. */
  readonly startedBy: readonly string[];
  readonly signal: string;
  /** What sets the signal. It is `assumed` where an image that was not read may set another. */
  readonly signalFrom: 'pod' | 'image' | 'default' | 'assumed';
  /** What keeps the signal from the app, as a clause. */
  readonly obstacle: string | undefined;
  readonly imageWasRead: boolean;
}

/** What is not a plain word may be a whole command line that was put in one item. */
function nameToShow(name = ''): string | undefined {
  return isKnown(name) && /^[\w.+-]{1,63}$/.test(name) ? name : undefined;
}

export function stoppedProcessesOf(
  { containers }: AnalysedPod,
  input: Parameters<typeof signalFaultOf>[1],
): StoppedProcess[] {
  return containers
    .filter(({ role }) => role !== 'init')
    .map((container) => {
      const { name, spec, view, pid1, program, origins, programIsUnread } = container;
      const ofImage = view.image?.config.stopSignal ? 'image' : 'default';
      return {
        container: name,
        pid1: nameToShow(pid1),
        program: programIsUnread ? undefined : nameToShow(programName(program[0] ?? '')),
        startedBy: origins.map(describeOrigin),
        signal: signalOf(container),
        signalFrom: spec.lifecycle?.stopSignal ? 'pod' : view.image ? ofImage : 'assumed',
        obstacle: signalFaultOf(container, input)?.cause,
        imageWasRead: view.image !== undefined,
      };
    });
}
