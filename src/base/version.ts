/** A test holds this equal to the versions in package.json and Chart.yaml. */
export const VERSION = '0.3.0';

export const WRAPPER_IMAGE = `localhost/gracekeeper-hook:${VERSION}`;
