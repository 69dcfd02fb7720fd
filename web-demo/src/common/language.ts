import { stored } from './storage.ts';
import { Store, useStore } from './store.ts';

export type Language = 'en' | 'zh';

const choice = stored('localStorage', 'ovation.language');

export const language = new Store<Language>(
  (choice.read() ?? navigator.language).startsWith('zh') ? 'zh' : 'en',
);

// The tag picks the Chinese glyph variants, and the voice of a screen reader.
const tagDocument = () =>
  (document.documentElement.lang = language.value === 'zh' ? 'zh-CN' : 'en');
language.subscribe(tagDocument);
tagDocument();

export function switchLanguage(): void {
  language.set(language.value === 'en' ? 'zh' : 'en');
  choice.write(language.value);
}

/** Makes the hook through which a page's components get their texts. */
export function translated<Texts>(texts: Record<Language, Texts>): () => Texts {
  return () => texts[useStore(language)];
}
