// People type `kubectl gracekeeper` as they type kubectl, whose flags may stand before the command.
const FLAG_BEFORE_ITS_VALUE = /^(--context|--kubeconfig|--namespace|-n)$/;
const COMPLETE_FLAG = /^(--context=|--kubeconfig=|--namespace=|-n.|-A$|--all-namespaces$)/;

function countLeadingFlags(args: readonly string[]): number {
  let count = 0;
  for (;;) {
    const word = args[count] ?? '';
    if (FLAG_BEFORE_ITS_VALUE.test(word)) count += 2;
    else if (COMPLETE_FLAG.test(word)) count += 1;
    else return count;
  }
}

/** Moves the flags that choose a cluster and a namespace behind the command, and reads `-n=NAME` as kubectl does. */
export function withCommandFirst(args: readonly string[]): string[] {
  const count = countLeadingFlags(args);
  const command = args[count];
  if (command === undefined) return [];
  const rest = args.toSpliced(count, 1);
  const end = rest.includes('--') ? rest.indexOf('--') : rest.length;
  return [command, ...rest.map((word, index) => (index < end ? word.replace(/^-n=/, '--namespace=') : word))];
}
