import type { Wire } from '../wire.js';
import { ChatReply } from './reply.js';
import { chatToolset, encodeChat } from './request.js';

export const chatWire: Wire = {
  path: '/chat/completions',
  encode: encodeChat,
  reader: (draft, sink) => new ChatReply(draft, chatToolset(draft.request.tools), sink),
};
