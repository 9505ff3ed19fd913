// The API server prunes any field that the definition lacks, so the definition is held to the schema in the code.
import t from 'tap';
import * as z from 'zod';
import { stopReportSchema } from '#lib/core/index.js';
import { stopReportDefinition } from '../support/stops.js';

/** The fields of a JSON Schema or an OpenAPI one, with what must be the same in both. */
function outline({ anyOf, ...schema }) {
  const {
    type,
    properties,
    items,
    required = [],
    maxItems,
    nullable,
  } = anyOf ? { ...anyOf[0], nullable: true } : schema;
  if (properties) {
    const fields = Object.entries(properties).map(([name, field]) => [name, outline(field)]);
    return { required: required.toSorted(), fields: Object.fromEntries(fields) };
  }
  if (items) return { maxItems, items: outline(items) };
  const types = [type, nullable ? 'null' : []].flat().map((one) => one.replace('integer', 'number'));
  return { types, values: schema.enum };
}

t.strictSame(
  outline(stopReportDefinition.versions[0].schema.openAPIV3Schema),
  outline(z.toJSONSchema(stopReportSchema)),
);
