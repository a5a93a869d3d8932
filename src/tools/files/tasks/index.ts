export { editFile } from './edit.js';
export { planGlob, reportGlob } from './glob.js';
export { planGrep, reportGrep } from './grep.js';
export { listDir } from './list.js';
export { readFile } from './read.js';
export { locateForWrite, writeFile } from './write.js';
