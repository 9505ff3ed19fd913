// The commands with which a finding sends its reader on.

/** An ownerReference can hold any text, which must never become part of a command. */
const PLAIN_NAME = /^[a-z0-9][a-z0-9.-]*$/;

/** Such as `gracekeeper rehearse deployment/web -n shop`. */
export function commandOn(
  verb: 'why' | 'rehearse',
  { kind, name, namespace }: { kind: string; name: string; namespace?: string | undefined },
): string {
  const target = [kind.toLowerCase(), name].every((word) => PLAIN_NAME.test(word))
    ? `${kind.toLowerCase()}/${name}`
    : 'KIND/NAME';
  return `gracekeeper ${verb} ${target}${namespace && PLAIN_NAME.test(namespace) ? ` -n ${namespace}` : ''}`;
}
