import { Languages } from 'lucide';
import type { ComponentChildren } from 'preact';
import { Icon } from './icon.tsx';
import { language, switchLanguage } from './language.ts';
import { useStore } from './store.ts';

export function TopBar({ section, children }: { section: string; children?: ComponentChildren }) {
  const inEnglish = useStore(language) === 'en';
  return (
    <header class="top-bar">
      <span class="brand">
        <img src="/assets/logo.svg" alt="" width="28" height="28" />
        Ovation <span class="brand-section">{section}</span>
      </span>
      {children}
      <button class="quiet" lang={inEnglish ? 'zh-CN' : 'en'} onClick={switchLanguage}>
        <Icon shape={Languages} />
        {inEnglish ? '中文' : 'English'}
      </button>
    </header>
  );
}
