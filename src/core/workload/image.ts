// What is known of a container's image. All of it is untrusted and may hold secrets, so no finding may quote it.

/** The part of an image's config that decides what runs and how it stops. */
export interface ImageConfig {
  /** `Entrypoint`, which is empty if the image has none. A shell-form one arrives as `/bin/sh -c TEXT`. */
  readonly entrypoint: readonly string[];
  /** `Cmd`, which is empty if the image has none. */
  readonly cmd: readonly string[];
  readonly env: ReadonlyMap<string, string>;
  /** `WorkingDir`, which is `/` if the image sets none. */
  readonly workingDir: string;
  /** `StopSignal` as the image spells it, such as `SIGQUIT`, `QUIT` or `3`. */
  readonly stopSignal: string | undefined;
  /** The TCP ports of `ExposedPorts`. */
  readonly ports: readonly number[];
}

/** A regular file. */
export interface ImageFile {
  readonly type: 'file';
  /** The permission bits, such as 0o755. */
  readonly mode: number;
  /** A `binary` is an ELF file, and a `script` starts with `#!`. */
  readonly format: 'binary' | 'script' | 'other';
  /** A script's first line, with its `#!`. It keeps the carriage return of a Windows line ending. */
  readonly shebang?: string | undefined;
  /**
   * The whole text, if the file may be a shell script and is no longer than `MAX_SCRIPT_LENGTH`. It may be one if its
   * `#!` line names a shell, or if it has none and is named like `env.sh`, or is an executable with no extension.
   * A package.json outside node_modules has its text too.
   */
  readonly text?: string | undefined;
  /** If the file has hard links, all of its paths. In the busybox image, those of `/bin/sh` include `/bin/busybox`. */
  readonly hardLinks?: readonly string[] | undefined;
}

/** What an image has at one path. The `target` of a symbolic link is as written. A device or a pipe is `special`. */
export type ImageEntry =
  | ImageFile
  | { readonly type: 'folder' }
  | { readonly type: 'link'; readonly target: string }
  | { readonly type: 'special' };

/** One image, of which the config and some of the top layers have been read. */
export interface Image {
  readonly config: ImageConfig;
  /**
   * Looks up an absolute path with no `.`, `..` or trailing slash. No link is followed, since one can lead into a
   * volume: the caller walks a path name by name, and what lies below a link or a file is `absent`. The answer is
   * `unread` if it depends on a layer that has not been read, which to a rule means "cannot tell".
   */
  entryAt(path: string): ImageEntry | 'absent' | 'unread';
}

/** The images that were read, by the `image` field of the containers that run them. */
export type ImageLookup = ReadonlyMap<string, Image>;
