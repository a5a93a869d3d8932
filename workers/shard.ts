export { serveShard as default } from '../src/shard/shard.js';
