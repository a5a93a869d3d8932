import type { View } from './screen.js';

/** What fills the screen between the title bar and the row of hints. */
export interface Page extends View {
  /** Both are lists that lose their last items on a narrow screen. */
  readonly title: string[];
  readonly hints: string[];
}
