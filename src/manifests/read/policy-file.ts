import { GracekeeperError } from '../../base/errors.js';
import { printable } from '../../base/text.js';
import { readDocuments } from './document.js';
import { causeOf } from '../../base/errors.js';
import { readText } from './text.js';

/** Reads the one YAML or JSON document of a policy file through `parse`. Whatever is wrong, the error names the file. */
export function readPolicyFile<Policy>(file: string, parse: (value: unknown) => Policy): Policy {
  return readPolicyFrom(file, () => readText(file), parse);
}

/** The same for a policy from anywhere. `name` stands for it in an error. */
export function readPolicyFrom<Policy>(name: string, read: () => string, parse: (value: unknown) => Policy): Policy {
  let place = name;
  try {
    const values: unknown[] = [];
    for (const document of readDocuments(read())) {
      if (document.type === 'broken') {
        place = `${name}:${document.line}`;
        throw new Error(document.message);
      }
      if (document.value !== null) values.push(document.value);
    }
    if (values.length > 1) throw new Error(`holds ${values.length} documents, and a policy is one`);
    return parse(values[0] ?? {});
  } catch (error) {
    throw new GracekeeperError('invalid-policy', printable(`policy ${place}: ${causeOf(error)}`), { cause: error });
  }
}
