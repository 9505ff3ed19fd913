// Each of these gives a pod and the facts of its image, as a row of a rule's table takes them.
import { binaries, DEBIAN, link, textFile, withImage } from '../../support/image-facts.js';
import { exec, pod } from '../../support/workloads.js';

export const lines = (...each) => `${each.join('\n')}\n`;

export const script = (...each) => lines('#!/bin/sh', ...each);

/** A pod whose image starts /run.sh, which has these lines from its second on. */
export const entrypoint = (body, { files, config, ...fields } = {}) => [
  pod(fields),
  withImage({ ...DEBIAN, '/run.sh': script(...body), ...files }, { entrypoint: ['/run.sh'], cmd: ['webd'], ...config }),
];

export const shellForm = (base, text, config) => [pod(), withImage(base, { cmd: ['/bin/sh', '-c', text], ...config })];

/** An entrypoint that puts its runtime ahead of arguments that name no program, as those of many base images do. */
export const NODE = {
  '/usr/local/bin/start': script(
    'if [ "${1#-}" != "$1" ] || [ -z "$(command -v "$1")" ] || { [ -f "$1" ] && ! [ -x "$1" ]; }; then set -- node "$@"; fi',
    'exec "$@"',
  ),
  '/usr/local/bin/yarn': link('/opt/yarn/yarn'),
  '/opt/yarn/yarn': script('exec node /opt/yarn/yarn.js "$@"'),
  '/usr/local/bin/npm': '#!/usr/bin/env node\n',
  ...binaries('/usr/local/bin/node'),
};

export const packageJson = (fields) => textFile(JSON.stringify(fields), 0o644);

export const PACKAGE = { '/package.json': packageJson({ scripts: { start: 'node server.js' } }) };

export const onNode = (base, cmd, container) => [
  pod({ container }),
  withImage({ ...PACKAGE, ...base, ...NODE }, { entrypoint: ['start'], cmd }),
];

export const FPM = { stopSignal: 'SIGQUIT', cmd: ['php-fpm'], env: { PHP_INI_DIR: '/etc/php' } };

export const stopped = (config, fields, files) => entrypoint(['exec "$@"'], { config, files, ...fields });

export const hooked = (preStop, files, fields, config) => [pod({ preStop, ...fields }), withImage(files, config)];

export const STOP = exec('/stop.sh');

export const stopScript = (body, fields, config) =>
  hooked(STOP, { ...DEBIAN, '/stop.sh': script(...body) }, fields, config);
