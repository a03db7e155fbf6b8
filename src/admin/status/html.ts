/** Markup that is safe to send. Only `html` creates instances. */
class Markup {
  constructor(readonly text: string) {}
}

export type { Markup };

export type Content = Markup | string | number | false | undefined | Content[];

/** Converts `content` to HTML text. Escapes everything except `Markup`, and omits `false` and `undefined`. */
function renderContent(content: Content): string {
  if (content instanceof Markup) return content.text;
  if (Array.isArray(content)) return content.map(renderContent).join('');
  if (content === false || content === undefined) return '';
  return String(content).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** A template tag that escapes every interpolated value that is not `Markup`. */
export const html = (parts: TemplateStringsArray, ...values: Content[]): Markup =>
  new Markup(parts.map((part, index) => part + renderContent(values[index])).join(''));

export type BadgeStyle = 'good' | 'warn' | 'bad' | 'soft';

export const renderBadge = (style: BadgeStyle, text: string): Markup =>
  html`<span class="pill ${style}">${text}</span>`;

export const renderMuted = (content: Content): Markup => html`<div class="soft">${content}</div>`;

/**
 * Renders a table, or nothing if `rows` is empty. Each cell has its heading in `data-heading`, for narrow screens,
 * where a row is displayed as a list.
 */
export const renderTable = (className: string, headings: string[], rows: Content[][]): Content =>
  rows.length > 0 &&
  html`<table class="${className}">
    <thead>
      <tr>
        ${headings.map((heading) => html`<th>${heading}</th>`)}
      </tr>
    </thead>
    ${rows.map(
      (cells) =>
        html`<tr>
          ${cells.map((cell, index) => html`<td data-heading="${headings[index]}"><div>${cell}</div></td>`)}
        </tr>`,
    )}
  </table>`;
