// StopReports as objects of the API server.
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import * as z from 'zod';
import { readableStops, type RecordedStop } from '../../core/index.js';
import { identitySchema } from '../../kube/informer.js';

const metadataSchema = identitySchema.extend({
  ownerReferences: z.array(z.object({ uid: z.string() })).default([]),
});

/** A report as a cache holds it. Its stops are deflated, which takes a tenth of the memory that the objects would. */
export const packedStopReportSchema = z
  .object({ metadata: metadataSchema, stops: z.unknown().default([]) })
  .transform(({ metadata, stops }) => ({ metadata, packed: deflateRawSync(JSON.stringify(stops)).toString('latin1') }));

/**
 * The stops of a workload's report. There are none if the report belongs to an earlier workload of the same name, which
 * either left it as an orphan or has another UID.
 */
export function unpackStops(report: z.infer<typeof packedStopReportSchema>, uid: string): RecordedStop[] {
  const [owner] = report.metadata.ownerReferences;
  if (owner?.uid !== uid) return [];
  const json = inflateRawSync(Buffer.from(report.packed, 'latin1')).toString();
  return readableStops(z.array(z.unknown()).catch([]).parse(JSON.parse(json)));
}
