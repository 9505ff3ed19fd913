// One view of what a container is given: by its pod, by ConfigMaps and Secrets, and by its image. Nothing that reads
// the view needs to know which of those an answer came from.
import { programName } from '../catalog/programs.js';
import { SH_BY_IMAGE_NAME, SHELL_KINDS, WITHOUT_ENTRYPOINT, type ShellKind } from '../catalog/shells.js';
import { resolvePath } from '../shell/file-paths.js';
import type { FileAnswer, FoundFile, Readers } from '../shell/memo.js';
import { findProgram } from '../shell/script-files.js';
import { signalNamed } from '../shell/signals.js';
import { isKnown, UNKNOWN } from '../shell/value.js';
import type { Facts } from '../workload/facts.js';
import type { Image } from '../workload/image.js';
import type { ContainerSpec } from '../workload/schema.js';
import { writtenCommand } from '../workload/workload.js';
import { answerFor, destinationOf, type Destination } from './image-files.js';
import { Mounts, type Volumes } from './mounts.js';
import { inImage, Origins, type NoteOrigin, type Origin } from './origin.js';
import { Variables } from './variables.js';

/** The facts from which a container gets its contents. */
export type ContainerFacts = Pick<Facts, 'configMaps' | 'secrets' | 'images'>;

const MAX_EXPANSIONS = 32;
const MAX_EXPANDED_LENGTH = 256;
const ignore: NoteOrigin = () => undefined;

/** Kubernetes puts a variable's value for `$(NAME)`. In lower case that is more likely a shell's substitution. */
function expanded(items: readonly string[], { env }: ContainerSpec): string[] {
  let left = MAX_EXPANSIONS;
  const valueOf = (_: string, name: string): string => {
    const value = left-- > 0 ? env?.findLast((variable) => variable.name === name)?.value : undefined;
    return value && !value.includes('$(') && value.length < MAX_EXPANDED_LENGTH ? value : UNKNOWN;
  };
  return items.map((item) => item.replace(/(?<!\$)\$\(([A-Z][A-Z\d_]*)\)/g, valueOf));
}

/** The command that the runtime starts. A pod's `command` replaces both `Entrypoint` and `Cmd`, and its `args` the latter. */
function commandOf(spec: ContainerSpec, image: Image | undefined): readonly string[] {
  const own = expanded(writtenCommand(spec), spec);
  if (spec.command?.length || !image) return own;
  return [...image.config.entrypoint, ...(own.length > 0 ? own : image.config.cmd)];
}

export class ContainerView {
  /** The image, if it was read. */
  readonly image: Image | undefined;
  /** Where the image was not read and the pod sets no `command`, this lacks the entrypoint. */
  readonly command: readonly string[];
  /** The signal that the kubelet stops the container with. It is undefined where an unread image may set one. */
  readonly stopSignal: string | undefined;
  readonly variables: Variables;
  readonly mounts: Mounts;

  constructor(
    readonly spec: ContainerSpec,
    facts: ContainerFacts,
    private readonly volumes: Volumes,
  ) {
    this.image = facts.images?.get(spec.image ?? '');
    this.command = commandOf(spec, this.image);
    this.stopSignal = spec.lifecycle?.stopSignal ?? (this.image && signalNamed(this.image.config.stopSignal ?? 'TERM'));
    this.variables = new Variables(spec, facts, this.image?.config.env);
    this.mounts = new Mounts(spec, volumes);
  }

  /** Whether no unread entrypoint comes before `command`. */
  get isWholeCommand(): boolean {
    return Boolean(this.image ?? this.spec.command?.length) || WITHOUT_ENTRYPOINT.test(this.spec.image ?? '');
  }

  /** The readers for the interpreter, which tell `note` where their answers came from. */
  readers(note: NoteOrigin): Readers {
    const hasFiles = this.image !== undefined || (this.volumes.mayHaveFiles && Boolean(this.spec.volumeMounts?.length));
    return {
      readEnv: (name) => this.variables.read(name, note),
      readFile: hasFiles ? (path) => this.#file(path, note) : undefined,
    };
  }

  /** The value of an environment variable, if it is set and we can tell to what. */
  variable(name: string): string | undefined {
    const value = this.variables.read(name, ignore);
    return value && isKnown(value) ? value : undefined;
  }

  /** The text of the file at this path, if we have it. */
  textAt(path: string): string | undefined {
    const file = this.#file(path, ignore);
    return typeof file === 'object' ? file.text : undefined;
  }

  /** The file that a command of this name runs, if we know it. */
  program(name: string): FoundFile | undefined {
    const found = findProgram(name, this.variable('PATH') ?? UNKNOWN, (path) => this.#file(path, ignore));
    return typeof found === 'object' ? found : undefined;
  }

  originsOfVariable(name: string): Origin[] {
    const origins = new Origins();
    this.variables.read(name, origins.note);
    return origins.all;
  }

  originsOfFile(path: string): Origin[] {
    const origins = new Origins();
    this.#file(path, origins.note);
    return origins.all;
  }

  /** The Dockerfile instruction from which this item of the command comes, unless the pod gives it. */
  originsOfItem(item: string | undefined): Origin[] {
    const { command, args } = this.spec;
    if (!this.image || item === undefined || command?.length || args?.includes(item)) return [];
    if (!args?.length && this.image.config.cmd.includes(item)) return [inImage('CMD')];
    return this.image.config.entrypoint.includes(item) ? [inImage('ENTRYPOINT')] : [];
  }

  /** The shells that `sh` may be. Only where the image was not read do we go by its name. */
  kindsOfSh(): readonly ShellKind[] {
    const found = this.#destination('/bin/sh');
    if (!found) return SH_BY_IMAGE_NAME.find(([name]) => name.test(this.spec.image ?? ''))?.[1] ?? SHELL_KINDS;
    const { path, entry } = found;
    const names = typeof entry === 'object' && entry.type === 'file' ? [path, ...(entry.hardLinks ?? [])] : [];
    const kind = SHELL_KINDS.find((each) => names.some((name) => programName(name).startsWith(each)));
    return kind ? [kind] : SHELL_KINDS;
  }

  #destination(path: string): Destination | undefined {
    return this.image && destinationOf(path, this.image, (each) => this.mounts.covers(each));
  }

  /** A relative path starts from the working folder, which without the image may not be known. */
  #file(given: string, note: NoteOrigin): FileAnswer {
    const path = resolvePath(this.spec.workingDir ?? this.image?.config.workingDir ?? '.', given);
    const found = path.startsWith('/') ? this.#destination(path) : undefined;
    if (!found || found.entry === 'mounted') return this.mounts.read(found?.path ?? path, note);
    if (found.entry === 'absent' && this.#isMountedThroughLink(found.path)) return undefined;
    const answer = answerFor(path, found);
    if (typeof answer === 'object' && (answer.text !== undefined || !answer.executable)) note(inImage(path));
    return answer;
  }

  /** The runtime follows links in a mount's own path, so a volume at /bin/tool may appear at /usr/bin/tool. */
  #isMountedThroughLink(path: string): boolean {
    const { image } = this;
    if (!image) return false;
    return this.mounts
      .points()
      .some((point) => `${path}/`.startsWith(`${destinationOf(point, image, () => false).path}/`));
  }
}
