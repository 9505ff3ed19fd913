// A rehearsal: the copy that is stopped, what is seen of it, and the verdict.
export { draftCopy, labelsOfCopy, ownAntiAffinity, whyOneMoreIsHarmful, type Selector } from './copy.js';
export { eventsOf, observerEventSchema, type ObserverEvent } from './events.js';
export { instrument, isInstrument, OBSERVER_NAME, observerCommand, witnessName } from './instrument.js';
export { isBusy, isStarting, signalName, type SeenContainer } from './observation.js';
export { judge, unjudged, type Rehearsal } from './verdict.js';
