// Where a value came from, if not from the workload's own object.
import type { Place } from '../shell/trace.js';

/** A ConfigMap, a Secret, or a part of the container's image. */
export interface Origin {
  readonly fact: 'configMaps' | 'secrets' | 'images';
  /** The object's name. For an image it is a file's path, or a Dockerfile instruction such as `CMD`. */
  readonly name: string;
  readonly line?: number;
}

/** A callback that gets the origin of each value that is read. */
export type NoteOrigin = (origin: Origin) => void;

export function inImage(name: string): Origin {
  return { fact: 'images', name };
}

/** Collects origins, each once. */
export class Origins {
  readonly all: Origin[] = [];

  readonly note: NoteOrigin = (origin) => {
    if (!this.all.some(({ fact, name }) => fact === origin.fact && name === origin.name)) this.all.push(origin);
  };

  /** The origins with which to report something at these places. For an image, a line is preferred to a file, and a file to an instruction. */
  at(...places: (Place | undefined)[]): Origin[] {
    const lines = places.flatMap((place) =>
      place && this.all.some(({ name }) => name === place.file) ? { ...inImage(place.file), line: place.line } : [],
    );
    const others = this.all.filter(({ fact }) => fact !== 'images');
    const files = lines.length > 0 ? lines : this.all.filter(({ name }) => name.startsWith('/'));
    return files.length > 0 ? [...files, ...others] : this.all;
  }
}
