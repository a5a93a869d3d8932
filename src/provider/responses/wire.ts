import type { Wire } from '../wire.js';
import { ResponsesReply } from './reply.js';
import { encodeResponses, responsesToolset } from './request.js';

export const responsesWire: Wire = {
  path: '/responses',
  encode: encodeResponses,
  reader: (draft, sink) => new ResponsesReply(draft, responsesToolset(draft.request.tools), sink),
};
