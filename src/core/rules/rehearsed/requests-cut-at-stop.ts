import type { RuleDoc } from '../../findings/rule.js';

export const requestsCutAtStop: RuleDoc = {
  id: 'requests-cut-at-stop',
  since: '0.3',
  summary: 'Requests that the app had accepted got no answer when it stopped.',
  reason:
    'A server that exits as soon as it is signalled drops the requests that it is working on, and no drain delay ' +
    'prevents that. Only "gracekeeper rehearse --request" reports this. It counts a request as cut only if the ' +
    'server was seen to have read it.',
  fix: 'Have the app close its port on the stop signal, and exit once its open requests have been answered.',
  severities: ['warning'],
  onlyRehearsed: true,
};
