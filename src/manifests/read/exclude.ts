import { basename, isAbsolute, normalize, relative, sep } from 'node:path';

/**
 * Gives the test of `--exclude`. A glob with no slash matches a name at any depth. Any other matches a path as it is
 * printed, or from the working folder, or from one of `roots`. What is in an excluded folder is excluded too.
 */
export async function excluderOf(
  globs: readonly string[],
  roots: readonly string[],
): Promise<(path: string) => boolean> {
  if (globs.length === 0) return () => false;
  const { Minimatch } = await import('minimatch');
  const matchers = globs.map((glob) => {
    const pattern = glob.replace(/\/+$/, '');
    const isName = !pattern.includes('/');
    const stem = isName ? `**/${pattern}` : pattern.replace(/^\.\//, '');
    const options = { dot: true, nocomment: true, nonegate: true };
    return { isName, patterns: [stem, `${stem}/**`].map((each) => new Minimatch(each, options)) };
  });
  return (path) => {
    const below = ['.', ...roots]
      .map((root) => relative(root, path))
      .filter((rest) => rest !== '' && rest.split(sep)[0] !== '..' && !isAbsolute(rest));
    return matchers.some(({ isName, patterns }) => {
      // The folders above a root are not the repository's, so a bare name must not match one of them.
      const spellings = [...below, isName ? basename(path) : normalize(path)];
      return spellings.some((spelling) => patterns.some((pattern) => pattern.match(spelling)));
    });
  };
}
