import { rule } from './options.js';

export const isQueueUrl = rule(
  'a redis:// or rediss:// URL',
  (url) => typeof url === 'string' && /^rediss?:\/\/./.test(url) && URL.canParse(url),
);
