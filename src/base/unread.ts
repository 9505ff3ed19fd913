// What a command did not read, and so does not know to be clean.

/** Something that could not be read or listed. */
export interface Problem {
  readonly message: string;
  readonly file?: string | undefined;
  readonly line?: number | undefined;
}

/** Something in the input that has to be rendered before it can be checked. */
export interface SkippedItem {
  readonly type: 'chart' | 'patch' | 'template';
  /** What it is, where it is not a whole chart, patch or template. */
  readonly kind?: 'HelmRelease' | 'Application' | 'ApplicationSet' | 'Template' | 'values' | 'label' | 'custom';
  readonly path: string;
  readonly line?: number | undefined;
  /** The shell command that would check it, where one is known. */
  readonly command?: string | undefined;
}
