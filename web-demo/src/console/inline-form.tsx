import { useState } from 'preact/hooks';

interface Props {
  label: string;
  submit: string;
  value?: string;
  required?: boolean;
  secret?: boolean;
  onSubmit: (value: string) => void;
}

/** One field and its button. The field has no name, so no browser can put it in a URL. */
export function InlineForm({ label, submit, value = '', required, secret, onSubmit }: Props) {
  const [draft, setDraft] = useState(value);
  return (
    <form
      class="inline-form"
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit(draft);
      }}
    >
      <input
        {...(secret ? { type: 'password' } : { type: 'text' })}
        class="field"
        aria-label={label}
        placeholder={label}
        autocomplete="off"
        required={required}
        value={draft}
        onInput={({ currentTarget }) => setDraft(currentTarget.value)}
      />
      <button class={secret ? 'primary' : ''}>{submit}</button>
    </form>
  );
}
