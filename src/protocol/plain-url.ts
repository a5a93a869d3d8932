import { rule } from './options.js';

export const isPlainUrl = rule(
  'an http:// or https:// URL with no user or password in it',
  (value) => {
    const url = typeof value === 'string' ? URL.parse(value) : null;
    return url !== null && /^https?:$/.test(url.protocol) && !url.username && !url.password;
  },
  { type: 'string' },
);
