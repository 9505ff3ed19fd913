// Paths in a container's file system.

/** The path with no `.`, `..`, or doubled or final slash. A relative path starts from `folder`, and stays relative if that is. */
export function resolvePath(folder: string, path: string): string {
  const whole = path.startsWith('/') ? path : `${folder}/${path}`;
  if (whole.startsWith('/') && !/\/(?:[./]|$)/.test(whole)) return whole;
  const steps: string[] = [];
  for (const step of whole.split('/')) {
    if (step === '..' && steps.length > 0 && steps.at(-1) !== '..') steps.pop();
    else if (step !== '' && step !== '.') steps.push(step);
  }
  return `${whole.startsWith('/') ? '' : '.'}/${steps.join('/')}`;
}

/** What `dirname` prints. */
export function folderOf(path: string): string {
  const end = path.lastIndexOf('/');
  return end < 0 ? '.' : path.slice(0, Math.max(end, 1));
}
