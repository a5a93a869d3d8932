export { searchForSecrets as default } from '../src/tools/shell/secrets/search.js';
