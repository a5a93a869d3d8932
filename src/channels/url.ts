import { rule } from '../protocol/options.js';

export const isPlainUrl = rule(
  'an http:// or https:// URL with no user or password in it',
  (value) => {
    if (typeof value !== 'string' || !URL.canParse(value)) return false;
    const { protocol, username, password } = new URL(value);
    return /^https?:$/.test(protocol) && !username && !password;
  },
  { type: 'string' },
);
