// `gracekeeper stops --watch`: follows pods itself, and writes nothing to the cluster.
import * as z from 'zod';
import { GracekeeperError, messageOf } from '../../base/errors.js';
import { printable } from '../../base/text.js';
import { type Client, hasStatus } from '../../kube/client.js';
import { PODS, resourcePath } from '../../kube/resources.js';
import { retry } from '../../kube/retry.js';
import { renderStopJsonLine } from '../../report/stops-json.js';
import { renderStopText, STOPS_LEGEND } from '../../report/stops-text.js';
import { aborted, Manager } from '../../daemon/manager.js';
import { StopFollower } from '../../sources/cluster/stop-follower.js';
import { print, printRemarks, terminal } from '../../cli/print.js';
import { shutdownSignal } from '../../cli/shutdown.js';
import { ownerHint, type StopSelection } from './selection.js';

const RECONNECT_BACKOFF = { firstMs: 200, maxMs: 2000 };

/** Prints each stop as it ends, until the user or the reader of the output has had enough. */
export async function watchStops(client: Client, selection: StopSelection, format: 'text' | 'json'): Promise<void> {
  const unwanted = new AbortController();
  const end = (): void => {
    unwanted.abort();
  };
  void aborted(shutdownSignal()).then(end);
  process.stdout.once('error', end);

  // Writes go out in order. One that fails ends the watch, and becomes the command's error.
  let written = Promise.resolve();
  const write = (send: () => Promise<void>): void => {
    written = written.then(send);
    written.catch(end);
  };
  const remark = (...lines: string[]): void => {
    write(() => printRemarks(lines));
  };

  let state: 'starting' | 'watching' | 'disconnected' = 'starting';
  const follower = new StopFollower(client, {
    namespace: selection.namespace,
    onReady() {
      state = 'watching';
      const legend = format === 'text' ? [STOPS_LEGEND] : [];
      remark(`Watching for stops ${selection.description}. Ctrl-C ends it.`, ...ownerHint(selection), ...legend);
    },
    onStop({ workload, stop }) {
      if (!selection.includes(workload, stop)) return;
      write(() =>
        print(
          format === 'json' ? renderStopJsonLine(workload, stop) : `\n${renderStopText(workload, stop, terminal())}`,
        ),
      );
    },
    onError(error) {
      // An API server that is starting refuses everyone for a moment, so a refusal during an outage is not final.
      if (state === 'disconnected') return;
      if (state === 'starting' || hasStatus(error, 401, 403)) throw explained(error, selection);
      state = 'disconnected';
      remark(`The watch broke: ${printable(messageOf(error))}. Trying again.`);
      untilWatchable(client, selection, unwanted.signal).then(() => {
        state = 'watching';
        remark('Watching again. A stop that began and ended in between may be missing.');
      }, end);
    },
  });
  await new Manager().add(follower).run(unwanted.signal).finally(end);
  await written;
}

/** Resolves once the API server accepts a watch on the pods, and rejects only when the signal aborts. */
async function untilWatchable(client: Client, { namespace }: StopSelection, signal: AbortSignal): Promise<void> {
  // No pod has an empty name, so this watch brings nothing, and ends after a second.
  const query = { watch: 'true', fieldSelector: 'metadata.name=', timeoutSeconds: 1 };
  const watch = (): Promise<unknown> =>
    client.lines(resourcePath(PODS, namespace), z.unknown(), { query, signal }).next();
  await retry(watch, { ...RECONNECT_BACKOFF, signal, onFailure: () => undefined });
}

function explained(error: unknown, { namespace }: StopSelection): unknown {
  if (!hasStatus(error, 403)) return error;
  const advice = namespace === undefined ? 'Name a namespace where you have it, with -n' : 'The "view" role gives it';
  return new GracekeeperError(
    error.code,
    `${error.message}. --watch needs the right to list and watch pods. ${advice}.`,
  );
}
